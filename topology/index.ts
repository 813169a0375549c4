/**
 * The network of brokers: membership, links, failure detection, routes, and the lanes on which other parts talk. Start
 * at mesh.ts. All but libp2p/ runs on any `Transport`, and so in the simulator. See docs/internals/topology.md.
 */
export { hostOf, isOnNetwork } from './address.ts';
export {
  blockingMs,
  chunkBytesAt,
  chunkCost,
  laneCost,
  linkCapacity,
  PACED_SHARE,
  SEGMENT_BYTES,
  wireBytes,
} from './capacity.ts';
export {
  decodeKeyring,
  encodeKeyring,
  entryOf,
  type Keyring,
  type Keys,
  newKeyring,
  SECRET_BYTES,
} from './keys/index.ts';
export {
  type Attachment,
  type BoundTransport,
  idOf,
  newIdentity,
  startLibp2pTransport,
  loadMdns,
} from './libp2p/index.ts';
export {
  alternativeName,
  loadMembers,
  type PeerStore,
} from './membership/index.ts';
export * from './mesh.ts';
export { type KeyedTopology, startTopology, type TopologyOptions, type Whereabouts } from './topology.ts';
export * from './transport.ts';
export {
  type Admission,
  type Contact,
  type Examination,
  examine,
  requestJoin,
} from './connect/index.ts';
