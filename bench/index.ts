/**
 * Failure injection on real broker processes: a cluster, fault proxies or network namespaces between its
 * brokers, and a workload whose ledger says what was lost. measure/ times them, and sim/ is the simulator.
 */
export type { BrokerProcess } from './cluster/broker-process.ts';
export { Cluster, type ClusterOptions, type QueueRow } from './cluster/cluster.ts';
export { declareDurableQueue } from './load/connections.ts';
export { startConsumer } from './load/consumer.ts';
export { Crowd } from './load/crowd.ts';
export { Ledger } from './load/ledger.ts';
export { startPublisher } from './load/publisher.ts';
export { startWorkload, type Workload, type WorkloadReport } from './load/workload.ts';
export { queueOn } from './measure/trial.ts';
export { poll, waitFor } from './wait.ts';
