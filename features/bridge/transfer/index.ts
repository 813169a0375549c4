/**
 * Moves messages to and from a remote broker, as its client. `Pump` keeps the connections, and `Forwarder` moves the
 * messages. This folder is loaded when a bridge first runs, and each protocol's code when a bridge needs it.
 */
export type { BridgeConfig } from './ends.ts';
export { Pump } from './pump.ts';
