/** A link to one neighbour: its handshake, framing, pings and flow control. */
export { type Established, type Failure, type HandshakeHost, LinkHandshake } from './handshake.ts';
export { LinkChannel } from './channel.ts';
export { agreedVersion, NONCE_BYTES, Proofs, VERSIONS, type Versions } from './proofs.ts';
export { type Ending, Link, type LinkOwner } from './link.ts';
export type { PeerHistory } from './peer-history.ts';
export { Neighbours } from './neighbours.ts';
