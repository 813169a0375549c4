/** How much of a link or a broker can be reserved. */
import { type BrokerId, linkCapacity, type Mesh, nameOf, PACED_SHARE } from '../../../topology/index.ts';

/** Reservations get at most this much of a link. The rest is the floor of best-effort traffic, and the link's own. */
const RESERVABLE_SHARE = 0.85;
/** What goes ahead of all shares: the link's pings, and its receipts for the other direction. */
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

/** The bytes a second at which a link is sure to serve its hard shares. */
export function usableRate(capacity: number): number {
  return Math.max(1, capacity * (PACED_SHARE - RECEIPT_SHARE) - PING_BYTES_PER_SECOND);
}

export function reservableRate(capacity: number): number {
  return Math.min(capacity * RESERVABLE_SHARE, usableRate(capacity));
}

/** What is claimed of a broker, by the field that claims and capacities both have. */
export const BROKER_RESOURCES = [
  { field: 'messagesPerSecond', name: 'message budget', unit: 'messages/s' },
  { field: 'memoryBytes', name: 'memory', unit: 'B' },
  { field: 'diskBytes', name: 'disk', unit: 'B' },
] as const;

export function describeLink(mesh: Mesh, { from, to }: Ends): string {
  return `the link from ${nameOf(mesh, from)} to ${nameOf(mesh, to)}`;
}
