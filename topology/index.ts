/**
 * Who is there and how far: links, pings, distance vectors, routes, and sessions with lanes. All but
 * libp2p/ runs on any `Transport`, and so in the simulator. docs/topology.md explains the parts.
 */
export { blockingMs, chunkBytesAt, chunkCost, laneCost, linkCapacity, PACED_SHARE } from './capacity.ts';
export { SECRET_BYTES } from './keys/invitations.ts';
export type { Keys } from './keys/keeper.ts';
export { decodeKeyring, encodeKeyring, entryOf, type Keyring, newKeyring } from './keys/keyring.ts';
export { newIdentity, startLibp2pTransport } from './libp2p/index.ts';
export type { Memory } from './memory.ts';
export * from './mesh.ts';
export { type KeyedTopology, type Profile, startTopology, type TopologyOptions } from './topology.ts';
export * from './transport.ts';
export { type Admission, type Examination, examine, knock, type Visit } from './visit.ts';
