/**
 * `oigy bench`. scenario/ reads what is to happen, run/ makes it happen to one of the targets/, generator/ loads
 * that, and report/ tells the result. cluster/ and rabbitmq/ start real processes, and sim/ is the simulator.
 * load/ has the ledger, and ordinary clients for the demo and the tests.
 */
export type { BrokerProcess } from './cluster/broker-process.ts';
export { Cluster } from './cluster/cluster.ts';
export { declareDurableQueue } from './load/connections.ts';
export { startConsumer } from './load/consumer.ts';
export { Crowd } from './load/crowd.ts';
export { Ledger } from './load/ledger.ts';
export { startPublisher } from './load/publisher.ts';
export { connectToSpace } from './load/space-caller.ts';
export { startWorkload, type Workload, type WorkloadReport } from './load/workload.ts';
export { queueOn } from './load/placing.ts';
export { waitFor } from './wait.ts';

/** The command's code, which the demo doesn't need. */
export const loadCommand = (): Promise<typeof import('./command.ts')> => import('./command.ts');
