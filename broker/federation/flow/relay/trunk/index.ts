/**
 * Carries the segments of relayed flows over one far link: in fair turns, compressed, each body once, small messages
 * several to a packet, and large ones in pieces that outlast the link. Start at trunk-multiplexer.ts.
 */
export { PartialStore } from './partial-store.ts';
export { TrunkMultiplexer } from './trunk-multiplexer.ts';
