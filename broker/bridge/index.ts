/**
 * Carries messages to and from a broker outside the federation, as its client. It is loaded when a bridge first runs,
 * and amqplib or rhea with it. app/bridge keeps the definitions and decides where each runs. See docs/bridge.md.
 */
export { loginOf, type Node, type Remote } from './ends.ts';
export { type Course, Pump } from './pump.ts';
