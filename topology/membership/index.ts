/** Who belongs to the federation: each broker's record, how records are flooded and saved, and unique names. */
export { Gossip } from './gossip.ts';
export { loadMembers, type PeerStore } from './peer-store.ts';
export { alternativeName, NameArbiter } from './names.ts';
export type { Directory } from './directory.ts';
export type { Edge, Vertex } from './graph.ts';
export { METERED, rateOf, SPENT, THIN } from './grade.ts';
export { chainOf } from './chain.ts';
export { type Crossing, type Group, groupOf, type Groups } from './groups.ts';
