/**
 * The message broker, from the bottom up: the store keeps messages, the federation shares them between brokers,
 * the core routes them, and the listener serves clients of both protocols.
 */
export * from './core/index.ts';
export * from './federation/index.ts';
export {
  callerOf,
  type Certificates,
  type ClientListener,
  listenForClients,
  loadCertificates,
} from './listener/index.ts';
export * from './store/index.ts';
export { decodeTable, type Field, type Table } from './table/index.ts';
