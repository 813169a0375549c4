/**
 * Answers an operator's questions about the federation, for the HTTP API. Some facts only one broker knows, such as
 * its connections, its memory and the queues homed on it, so the broker that is asked asks the others.
 */
export type { ConnectionRow, ConsumerRow } from './clients.ts';
export { queuesAtRisk } from './health.ts';
export type { QueueFigures } from './local.ts';
export { type Gather, Operator } from './operator.ts';
export { sumOfStats } from './rates.ts';
export { type Sample, Samples } from './samples.ts';
export { listenersOf, type Sources } from './sources.ts';
