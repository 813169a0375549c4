import type { BrokerId, Distance, Member } from '../topology/index.ts';

/** Distances are compared in bands. The first ends at this round-trip time, and each next one at twice the last. */
const NEAREST_BAND_MS = 4;

/** A broker leaves its band only when its distance is beyond it by this factor. */
const HYSTERESIS = 1.5;

function bandOf(ms: number): number {
  return Math.ceil(Math.log2(Math.max(1, ms / NEAREST_BAND_MS)));
}

/** Chooses the proposers that watch this broker. The brokers that a proposer watches are its scope. */
export class ProposerChoice {
  private bands = new Map<BrokerId, number>();

  constructor(private readonly count: number) {}

  /**
   * Of the site's `members`, prefers those that aren't draining and are in another zone, and then near ones. Ties go to
   * those that follow `self` in id order, which keeps the scopes even as brokers come and go.
   */
  choose(self: Member, members: readonly Member[], distances: ReadonlyMap<BrokerId, Distance>): BrokerId[] {
    const bands = new Map<BrokerId, number>();
    const ranked: { readonly id: BrokerId; readonly rank: readonly number[] }[] = [];
    for (const { id, draining, zone } of members) {
      const distance = distances.get(id);
      if (distance === undefined || id === self.id) continue;
      const band = this.band(id, distance.ms);
      bands.set(id, band);
      const drawbacks = [draining, zone !== '' && zone === self.zone];
      ranked.push({ id, rank: [...drawbacks.map(Number), band, distance.hops, Number(id < self.id)] });
    }
    this.bands = bands;
    // The sort is stable, and members come in id order.
    ranked.sort((a, b) => a.rank.reduce((order, value, index) => order || value - (b.rank[index] ?? 0), 0));
    return ranked.slice(0, this.count).map(({ id }) => id);
  }

  private band(id: BrokerId, ms: number): number {
    const old = this.bands.get(id);
    const stays = old !== undefined && bandOf(ms / HYSTERESIS) <= old && old <= bandOf(ms * HYSTERESIS);
    return stays ? old : bandOf(ms);
  }
}
