/**
 * Garbage collection of settled ids, which would otherwise pile up for ever. The home lists finished ranges in a
 * settled marker, and every broker settles them in its copy. The marker is a tombstone of the catalog, so it is
 * collected once all members have it on disk. No member can hold those messages then, and all forget the ids.
 */
import { IdSet, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { SettledMarker } from '../catalog/index.ts';
import type { Needs } from '../parts.ts';
import { forgetIn, settleIn } from '../holder/index.ts';
import type { Home } from '../home/index.ts';
import type { Roles } from './roles.ts';

type Parts = Needs<'catalog' | 'store' | 'scheduler'>;

/** Fewer ranges than this aren't worth a marker. */
const LEAST_RANGES = 4;
/** After this long, a recovery is over and proxies have attached to their new homes. */
const QUIET_MS = 10_000;

/** The settled ranges that can't grow: those before a source's first held id, except the last of a source in use. */
function closedRanges({ held, settled }: Copy, inUse: readonly number[]): { ids: IdSet; count: number } {
  const closed = { ids: new IdSet(), count: 0 };
  for (const [source, counters] of settled.sources) {
    const firstHeld = held.countersOf(source)?.first() ?? Infinity;
    const mayGoOn = inUse.includes(source);
    counters.forEachWithin(0, firstHeld, (start, end) => {
      if (end === firstHeld || (mayGoOn && counters.next(end) === -1)) return;
      closed.ids.add(source, start, end);
      closed.count++;
    });
  }
  return closed;
}

export class SettledGc {
  private isPlanned = false;
  private readonly storing = new WeakSet<Home>();

  constructor(
    private readonly parts: Parts,
    private readonly roles: Roles,
  ) {}

  /** Schedules a look for closed ranges. They arise only when a broker is lost or starts, so call it only then. */
  plan(): void {
    if (this.isPlanned) return;
    this.isPlanned = true;
    this.parts.scheduler.after(QUIET_MS, () => {
      this.isPlanned = false;
      this.listClosed();
    });
  }

  /** Applies a marker synchronously, so that the sync which stores the marker also stores its settles. */
  apply({ key, ids, isCollected }: SettledMarker): void {
    const copy = this.parts.store.copies.get(key);
    if (copy === undefined) return;
    this.settle(copy, ids.without(copy.settled));
    if (!isCollected) return;
    forgetIn(copy, ids);
    this.plan();
  }

  private settle(copy: Copy, ids: ReadonlyIdSet): void {
    const home = this.roles.get(copy.key)?.home;
    if (home === undefined) settleIn(copy, ids);
    else home.state.settle(ids);
  }

  private listClosed(): void {
    const { catalog } = this.parts;
    for (const { home, record } of this.roles.all()) {
      // Queues with an extension are left out, since it reads from the settled ids what earlier homes have done.
      if (home === undefined || home.extensionHost !== undefined) continue;
      if (this.storing.has(home) || catalog.hasSettledMarker(record)) continue;
      const { ids, count } = closedRanges(home.state.copy, home.sourcesInUse());
      if (count < LEAST_RANGES) continue;
      this.storing.add(home);
      // Wait for the holders, since until then one of these messages may be unconfirmed and be sent again.
      home.state.whenStored(() => {
        this.storing.delete(home);
        catalog.markSettled(record, ids);
      });
    }
  }
}
