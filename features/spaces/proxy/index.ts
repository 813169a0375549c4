/**
 * Spaces at a client's broker. It validates requests, sends them to the space's home through the queue's proxy, and
 * keeps the client's transactions.
 */
export type { Access } from './access.ts';
export { Envelope } from './envelope.ts';
export { SpaceGateway } from './spaces.ts';
