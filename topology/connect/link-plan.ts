import type { BrokerId, Member } from '../mesh.ts';

/** Up to this many peers, a broker links to all of them. */
export const DEGREE_LIMIT = 8;
/** A subnet's first brokers each link to the subnets that lie this far before and after it by name. */
const BACKBONE_STRIDES = [1, 1, 2, 3];

function around<Item>(ring: readonly Item[], index: number): Item {
  return ring[((index % ring.length) + ring.length) % ring.length] as Item;
}

/**
 * Works out which members should have links. It depends only on the member list, so both ends of a link agree without
 * negotiating. Each subnet becomes a ring with chords. Backbone links join the subnets in a ring, as brokers of version 1
 * expect, and are made only with those.
 */
export class LinkPlan {
  private readonly subnets: BrokerId[][];
  private readonly places = new Map<BrokerId, { subnet: number; rank: number }>();

  /** `members` is in id order. */
  constructor(members: readonly Member[]) {
    const names = [...new Set(members.map((member) => member.subnet))].sort();
    this.subnets = names.map(() => []);
    for (const member of members) {
      const subnet = names.indexOf(member.subnet);
      this.places.set(member.id, { subnet, rank: around(this.subnets, subnet).push(member.id) - 1 });
    }
  }

  peersOf(id: BrokerId): Set<BrokerId> {
    const peers = new Set(this.places.size <= DEGREE_LIMIT + 1 ? this.places.keys() : this.chosenFor(id));
    peers.delete(id);
    return peers;
  }

  private *chosenFor(id: BrokerId): Iterable<BrokerId> {
    const place = this.places.get(id);
    if (place === undefined) return;
    const ring = around(this.subnets, place.subnet);
    // A power of two near the square root keeps routes short, and seldom changes as brokers come and go.
    const chord = Math.max(4, 2 ** Math.round(Math.log2(ring.length) / 2));
    for (const stride of [1, -1, 2, -2, chord, -chord]) yield around(ring, place.rank + stride);
    if (this.subnets.length === 1) return;
    for (const [rank, stride] of BACKBONE_STRIDES.entries()) {
      if (around(ring, rank) !== id) continue;
      const step = stride % this.subnets.length || 1;
      yield around(around(this.subnets, place.subnet + step), rank);
      yield around(around(this.subnets, place.subnet - step), rank);
    }
  }
}
