/** How much of a link or a broker can be reserved. Admission compares footprints with these amounts. */
import { type BrokerId, linkCapacity, type Mesh, nameOf, PACED_SHARE } from '../../../topology/index.ts';

/** Reservations get at most this share of a link. The rest is left for best-effort traffic and the link's overhead. */
const RESERVABLE_SHARE = 0.85;
/** A link sends its pings, and its receipts for the other direction, ahead of all reserved traffic. */
const PING_BYTES_PER_SECOND = 700;
const RECEIPT_SHARE = 0.03;

interface Ends {
  readonly from: BrokerId;
  readonly to: BrokerId;
}

export function capacityOf(mesh: Mesh, { from, to }: Ends): number | undefined {
  const [a, b] = [mesh.member(from), mesh.member(to)];
  return a && b && linkCapacity(a, b);
}

/** The rate in bytes a second at which a link is sure to serve its hard reservations. */
export function usableRate(capacity: number): number {
  return Math.max(1, capacity * (PACED_SHARE - RECEIPT_SHARE) - PING_BYTES_PER_SECOND);
}

export function reservableRate(capacity: number): number {
  return Math.min(capacity * RESERVABLE_SHARE, usableRate(capacity));
}

/** A broker's reservable resources. `field` is the property's name both in a claim and in a member's capacity. */
export const BROKER_RESOURCES = [
  { field: 'messagesPerSecond', name: 'message budget', unit: 'messages/s' },
  { field: 'memoryBytes', name: 'memory', unit: 'B' },
  { field: 'diskBytes', name: 'disk', unit: 'B' },
] as const;

export function describeLink(mesh: Mesh, { from, to }: Ends): string {
  return `the link from ${nameOf(mesh, from)} to ${nameOf(mesh, to)}`;
}
