import { type Clock, Slices } from '../../../runtime/index.ts';
import type { BrokerId, Mesh, Share } from '../../../topology/index.ts';
import type { DedicatedLanes, RunningFederation } from '../../../broker/federation/index.ts';
import type { Store } from '../../../broker/store/index.ts';
import type { TableEntry } from './reservation-table.ts';
import { windowBytesOf } from '../admission/index.ts';

export interface EnforcerParts {
  readonly clock: Clock;
  readonly mesh: Mesh;
  readonly federation: Pick<RunningFederation, 'setDedicatedLanes'>;
  readonly store: Pick<Store, 'expedite'>;
}

/** Merges the shares of two subscriptions to one queue, which use the same lanes. Only soft ones can be several. */
function joined(a: Share, b: Share): Share {
  if (a.hard || b.hard) return a.hard ? a : b;
  const periodMs = Math.max(a.periodMs, b.periodMs);
  const bytes = Math.ceil((a.bytes / a.periodMs + b.bytes / b.periodMs) * periodMs);
  return { ...a, bytes, periodMs, deadlineMs: Math.min(a.deadlineMs, b.deadlineMs) };
}

function sharesFrom(self: BrokerId, entries: readonly TableEntry[]): Map<BrokerId, Share[]> {
  const byNeighbour = new Map<BrokerId, Map<number, Share>>();
  for (const { footprint, contract, guaranteed: hard } of entries) {
    for (const { from, to, tag, bytes, deadlineMs } of footprint.links) {
      if (from !== self) continue;
      const shares = byNeighbour.get(to) ?? new Map<number, Share>();
      const share = { tag, hard, bytes, periodMs: contract.periodMs, deadlineMs };
      const known = shares.get(tag);
      byNeighbour.set(to, shares.set(tag, known === undefined ? share : joined(known, share)));
    }
  }
  return new Map(Array.from(byNeighbour, ([neighbour, shares]) => [neighbour, [...shares.values()]]));
}

/** Applies the reservation table to this broker's links, lanes, disk and event loop. An empty table changes nothing. */
export class Enforcer {
  private readonly expedited = new Map<string, () => void>();
  private endShortSlices: (() => void) | undefined;

  constructor(private readonly parts: EnforcerParts) {}

  follow(entries: readonly TableEntry[]): void {
    const { clock, mesh, federation, store } = this.parts;
    const self = mesh.self.id;
    // Pending entries get no share, or the traffic that sets a consumer up would use its first message's budget.
    const started = entries.filter(({ state }) => state !== 'pending');
    mesh.setShares(sharesFrom(self, started));

    const dedicated = new Map<string, DedicatedLanes>();
    for (const { key, contract, origins } of entries) {
      // Publishers get no window if the queue is sampled, or may have other consumers because it isn't hard.
      const windowBytes = contract.class === 'hard' && !contract.sample ? windowBytesOf(contract) : undefined;
      dedicated.set(key, {
        windowBytes,
        isOrigin: origins.includes(self) || dedicated.get(key)?.isOrigin === true,
      });
    }
    federation.setDedicatedLanes(dedicated);

    const passing = entries.filter(({ footprint }) =>
      footprint.brokers.some(({ broker }) => broker === self),
    );
    const keys = new Set(passing.map(({ key }) => key));
    for (const key of keys) if (!this.expedited.has(key)) this.expedited.set(key, store.expedite(key));
    for (const [key, end] of this.expedited) {
      if (keys.has(key)) continue;
      end();
      this.expedited.delete(key);
    }

    if (passing.length > 0) this.endShortSlices ??= Slices.of(clock).shorten();
    else {
      this.endShortSlices?.();
      this.endShortSlices = undefined;
    }
  }
}
