/**
 * A deterministic simulator. It runs the brokers' production code on a virtual clock, network and disk, injects faults,
 * and audits every message against docs/guarantees.md, whose numbered promises the checks cite. One seed replays a run
 * exactly. Start with `simulate` for a random run, and with `World` for a scripted one.
 */
export { addressOf, type BrokerPlan, type Run, type SimBroker } from './broker.ts';
export type { Subscribe } from './client.ts';
export { LAN_LINK } from './network.ts';
export { declare, plainMessage, type QueueKind, QUEUES, VHOST } from './queues.ts';
export type { SimExtension } from './simulate.ts';
export type { ConsumerExtension } from './workload.ts';
export { pluginsOf, type SimFeature, type TimedRecovery, World } from './world.ts';
