/**
 * AMQP 1.0 for clients, as an adapter over the core. rhea runs each connection's SASL exchange, open, close
 * and heartbeats, and reads and writes the frames that begin and end sessions and links. It sees only what
 * the frames has checked. Transfers, flow and dispositions go around it, as raw bytes.
 */
export { type Amqp10Options, serveAmqp10 } from './connection.ts';
export { Envelopes } from './envelope.ts';
export type { FailoverServer } from './rhea/index.ts';
export { messageIn } from './targets.ts';
