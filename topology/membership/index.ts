/** Who belongs to the federation: each broker's record, how records are flooded and saved, and unique names. */
export { Gossip } from './gossip.ts';
export { loadMembers, type PeerStore } from './peer-store.ts';
export { alternativeName, NameArbiter } from './names.ts';
export type { Directory, Vertex } from './directory.ts';
export { chainOf } from './chain.ts';
