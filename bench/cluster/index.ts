/**
 * Starts real brokers as child processes, for benchmarks, the demo and tests. Their links are direct, or pass through
 * proxies that inject faults, or join network namespaces.
 */
export type { BrokerProcess } from './broker-process.ts';
export { Cluster, type ClusterOptions, type QueueRow } from './cluster.ts';
export { type Conditions, PERFECT } from './link-shaper.ts';
export { ManagedProcess } from './managed-process.ts';
export { NetworkNamespace } from './namespace.ts';
export type { Link } from './network.ts';
export { reservePorts } from './ports.ts';
export { Reaper } from './reaper.ts';
