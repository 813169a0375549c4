/**
 * The load generator of `oigy bench`. It runs a scenario's flows, and records each message's latency and outcome. Its
 * AMQP clients write frames to plain sockets, because a client library would be slower than the broker being measured.
 */
export type { ChurnCounts } from './churn-clients.ts';
export { sharedClock } from './clock.ts';
export type { Driver, Receiver, Receiving, Route, Sender, Sending } from './driver.ts';
export { minPauseMs } from './flow-publisher.ts';
export { type Generator, LocalGenerator } from './generator.ts';
export { forkGenerator, type GeneratorProcess, serveGenerator } from './process.ts';
export { fieldsOf } from './raw-connection091.ts';
export type { Interval } from './recorder.ts';
export type { ClientResult, Counts, FlowResult } from './running-flow.ts';
