/**
 * What an operator asks of the federation. Some of it only one broker knows, such as its connections, its memory
 * and the queues that are homed on it, so the broker that is asked asks the others.
 */
export type { ConnectionRow, ConsumerRow } from './clients.ts';
export { type Health, queuesAtRisk, type Reason } from './health.ts';
export type { NodeReport, QueueFigures } from './local.ts';
export { Operator } from './operator.ts';
export { type MessageStats, sumOfStats } from './rates.ts';
export { type Sample, Samples } from './samples.ts';
export { listenersOf, type Sources } from './sources.ts';
