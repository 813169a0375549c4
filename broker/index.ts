/**
 * The message broker, from the bottom up: the store keeps messages, the federation shares them between brokers,
 * the core routes them, and the listener serves clients of both protocols.
 */
export { toAmqp091 } from './codec/convert/index.ts';
export * from './core/index.ts';
export * from './federation/index.ts';
export {
  callerOf,
  type Certificates,
  type ClientListener,
  listenForClients,
  loadCertificates,
  type OpenConnection,
} from './protocols/listener/index.ts';
export { MAX_BODY_BYTES, Message, MessageFormat, NO_TTL } from './model/index.ts';
export * from './store/index.ts';
export {
  decodeProperties,
  decodeTable,
  encodeProperties,
  type Field,
  type Properties,
  type Table,
} from './codec/amqp091/index.ts';
