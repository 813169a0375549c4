/**
 * Carries messages to and from a broker outside the federation, as its client. It is loaded when a bridge first runs,
 * and each protocol's end with it. app/bridge keeps the definitions and decides where each runs. See docs/features/bridges.md.
 */
export type { BridgeConfig } from './ends.ts';
export { Pump } from './pump.ts';
