import type { Will } from '../recovery/index.ts';
import type { BrokerId, Distance } from '../topology/index.ts';

export type Pair = readonly [BrokerId, BrokerId];
type WillOf = (author: BrokerId) => Will | undefined;

/**
 * The pairs that a landmark has pinged in one sweep: every two brokers of its subnet, and each backbone
 * broker with its neighbours in other subnets.
 */
export function* sweep(
  subnet: readonly BrokerId[],
  linksOf: (id: BrokerId) => readonly BrokerId[],
): Generator<Pair> {
  for (const id of subnet) {
    for (const neighbour of linksOf(id)) if (!subnet.includes(neighbour)) yield [id, neighbour];
  }
  // By growing offset, so that the pings go round the subnet and don't dwell on one broker.
  for (let offset = 1; offset < subnet.length; offset++) {
    for (const [index, id] of subnet.slice(offset).entries()) yield [subnet[index] as BrokerId, id];
  }
}

interface Measurement {
  readonly distance: Distance;
  /** What the broker's will said at the time. If that has changed since, the will is the newer word. */
  readonly told: Distance | undefined;
}

/** The landmark's distance vectors: a row for each broker, so the two directions of a pair are kept apart. */
export class DistanceTable {
  private readonly rows = new Map<BrokerId, Map<BrokerId, Measurement>>();

  constructor(private readonly willOf: WillOf) {}

  get(from: BrokerId, to: BrokerId): Distance | undefined {
    const told = this.willOf(from)?.distances.get(to);
    const measurement = this.rows.get(from)?.get(to);
    return measurement !== undefined && measurement.told === told ? measurement.distance : told;
  }

  /** Undefined: the ping got no answer. */
  set(from: BrokerId, to: BrokerId, distance: Distance | undefined): void {
    const row = this.rows.get(from) ?? new Map<BrokerId, Measurement>();
    this.rows.set(from, row);
    if (distance === undefined) row.delete(to);
    else row.set(to, { distance, told: this.willOf(from)?.distances.get(to) });
  }

  forget(id: BrokerId): void {
    this.rows.delete(id);
    for (const row of this.rows.values()) row.delete(id);
  }
}
