/**
 * AMQP 1.0 for clients, as an adapter over the core, loaded on first use. The library rhea runs each connection's SASL
 * exchange, open, close and heartbeats, and is the codec of attaches and of the answers that begin and end sessions and
 * links. It sees only frames that frame-reader.ts has checked. Transfers, flow and dispositions bypass it, for speed.
 */
export { type Amqp10Options, serveAmqp10 } from './connection.ts';
export { Envelopes } from './envelope.ts';
export type { FailoverServer } from './rhea/index.ts';
export { messageIn } from './targets.ts';
