import type { Will } from '../recovery/index.ts';
import type { BrokerId, Distance } from '../topology/index.ts';

export type Pair = readonly [BrokerId, BrokerId];
type WillOf = (author: BrokerId) => Will | undefined;

/** The pairs to ping in one sweep: every two brokers of the subnet. */
export function* sweep(subnet: readonly BrokerId[]): Generator<Pair> {
  // Pairs go by growing offset, so that the pings go round the subnet and don't dwell on one broker.
  for (let offset = 1; offset < subnet.length; offset++) {
    for (const [index, id] of subnet.slice(offset).entries()) yield [subnet[index] as BrokerId, id];
  }
}

interface Measurement {
  readonly distance: Distance;
  /** The distance in the broker's will at the time of the ping. If that has changed since, the will is newer. */
  readonly told: Distance | undefined;
}

/** The distances that a landmark plans with. Each direction comes from a ping or a will, whichever is newer. */
export class DistanceTable {
  private readonly rows = new Map<BrokerId, Map<BrokerId, Measurement>>();

  constructor(private readonly willOf: WillOf) {}

  get(from: BrokerId, to: BrokerId): Distance | undefined {
    const told = this.willOf(from)?.distances.get(to);
    const measurement = this.rows.get(from)?.get(to);
    return measurement !== undefined && measurement.told === told ? measurement.distance : told;
  }

  /** `distance` is undefined if the ping got no answer. */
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
