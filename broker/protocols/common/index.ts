/**
 * What the two protocol adapters share: the protocol headers, the pacing and shutdown of a client's socket, and the
 * handling of a publish that meets back-pressure or has to be retried.
 */
export { ClientConnection, HANDSHAKE_TIMEOUT_MS, nextTurn, type ServeOptions } from './client-connection.ts';
export { AMQP091_HEADER, AMQP10_HEADER, AMQP10_SASL_HEADER, type Protocol, sniff } from './sniff.ts';
export { type Attempt, Congestion, retryPublish } from './publishing.ts';
