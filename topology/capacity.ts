/** A link's capacity, and what data costs on the wire. Real-time admission and the link's pacer share these formulas. */
import type { Member } from './mesh.ts';

/** A paced link is written a little slower than it drains, so that a queue below it empties again. */
export const PACED_SHARE = 0.97;
/** How far ahead of the wire a paced link writes, so that a late timer doesn't leave it idle. */
export const LEAD_MS = 3;
/** How long a chunk occupies the wire. Shorter chunks delay urgent data less, and spend more on headers. */
const CHUNK_MS = 6;
const SMALLEST_CHUNK_BYTES = 256;
const LARGEST_CHUNK_BYTES = 16_000;

/** A chunk's own header, on a route of up to two hops. */
const CHUNK_HEADER_BYTES = 48;
/** yamux's header, and Noise's length and tag. */
const WRITE_HEADER_BYTES = 30;
/** Ethernet, IPv4, and TCP with timestamps. */
export const SEGMENT_HEADER_BYTES = 66;
export const SEGMENT_BYTES = 1448;

function declaredBy({ capacity }: Member, peer: Member): number {
  const named = capacity?.peers.find(({ name }) => name === peer.name);
  return (named?.bytesPerSecond ?? capacity?.linkBytesPerSecond) || Infinity;
}

/** A link's bytes a second each way: the lower of what its two ends declare. Undefined if neither does. */
export function linkCapacity(a: Member, b: Member): number | undefined {
  const least = Math.min(declaredBy(a, b), declaredBy(b, a));
  return least === Infinity ? undefined : least;
}

/** What one write takes on the wire. */
export function wireBytes(writtenBytes: number): number {
  const bytes = writtenBytes + WRITE_HEADER_BYTES;
  return bytes + Math.ceil(bytes / SEGMENT_BYTES) * SEGMENT_HEADER_BYTES;
}

/** What so many of a lane's bytes take on the wire as one chunk. */
export function chunkCost(bytes: number): number {
  return wireBytes(bytes + CHUNK_HEADER_BYTES);
}

/** How many of a lane's bytes make a chunk on a paced link. */
export function chunkBytesAt(bytesPerSecond: number): number {
  const bytes = Math.floor((bytesPerSecond * CHUNK_MS) / 1000) - chunkCost(0);
  return Math.min(Math.max(bytes, SMALLEST_CHUNK_BYTES), LARGEST_CHUNK_BYTES);
}

/** What a lane's bytes take on the wire, cut into chunks. */
export function laneCost(bytes: number, chunkBytes: number): number {
  const rest = bytes % chunkBytes;
  return Math.floor(bytes / chunkBytes) * chunkCost(chunkBytes) + (rest > 0 ? chunkCost(rest) : 0);
}

/** The longest that the most urgent byte waits for what a paced link has written already. */
export function blockingMs(bytesPerSecond: number): number {
  return LEAD_MS + (1000 * chunkCost(chunkBytesAt(bytesPerSecond))) / (bytesPerSecond * PACED_SHARE);
}
