/**
 * Who is there and how far: links, pings, distance vectors, routes, and sessions with lanes. All but
 * libp2p/ runs on any `Transport`, and so in the simulator. docs/internals/topology.md explains the parts.
 */
export { blockingMs, chunkBytesAt, chunkCost, laneCost, linkCapacity, PACED_SHARE } from './capacity.ts';
export { SECRET_BYTES } from './keys/invitations.ts';
export type { Keys } from './keys/keeper.ts';
export { decodeKeyring, encodeKeyring, entryOf, type Keyring, newKeyring } from './keys/keyring.ts';
export { idOf, newIdentity, startLibp2pTransport, startMdns } from './libp2p/index.ts';
export type { Attachment } from './connect/mdns.ts';
export { type Memory, recall } from './membership/peer-store.ts';
export * from './mesh.ts';
export { alternativeName } from './membership/names.ts';
export {
  type KeyedTopology,
  type Profile,
  startTopology,
  type TopologyOptions,
  type Whereabouts,
} from './topology.ts';
export * from './transport.ts';
export { type Admission, type Examination, examine, knock, type Visit } from './connect/join-request.ts';
