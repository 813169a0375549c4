import type { BrokerId } from '../../../topology/index.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Needs } from '../parts.ts';

type Parts = Needs<'catalog' | 'mesh' | 'placer' | 'recheck' | 'self' | 'store' | 'scheduler'>;

/** An outbox whose queue is unknown waits this long for its entry, before it takes the queue for deleted. */
const ENTRY_WAIT_MS = 30_000;
/** A far standby has only an outbox's newest messages. It forwards them, out of order, once their site seems lost. */
const SITE_LOST_MS = 60 * 60_000;

/** Ties outboxes to their queues: it has them follow a queue that moves, and deletes those of a deleted queue. */
export class OutboxWatch {
  private readonly byTarget = new Map<string, Set<QueueRecord>>();
  private readonly unknownSinceMs = new WeakMap<QueueRecord, number>();
  private readonly lostSinceMs = new WeakMap<QueueRecord, number>();

  constructor(private readonly parts: Parts) {
    const { catalog, recheck } = parts;
    for (const outbox of catalog.outboxes.all()) this.index(outbox, true);
    catalog.outboxes.changed.on(({ item, present }) => this.index(item, present));
    catalog.queues.changed.on(({ item }) => {
      for (const { key } of this.byTarget.get(item.key) ?? []) recheck.emit(key);
    });
  }

  /** Deletes the outbox if its queue is gone. What it still holds is then salvaged like any deleted queue's messages. */
  review(outbox: QueueRecord): void {
    const { catalog, mesh, self, store } = this.parts;
    const target = outbox.definition.target as string;
    const { home, holders } = outbox.placement;
    if (mesh.reachable(home)) this.lostSinceMs.delete(outbox);
    if (catalog.queues.find(target) !== undefined) return void this.unknownSinceMs.delete(outbox);
    const isInCharge =
      home === self || mesh.isForgotten(home) || (holders.includes(self) && !mesh.reachable(home));
    if (!isInCharge || !catalog.isDeleted(target)) return;
    if (catalog.isOutdated(target) || this.hasLasted(this.unknownSinceMs, outbox, ENTRY_WAIT_MS))
      catalog.deleteQueue(outbox, store.copies.get(outbox.key)?.settled);
  }

  /** An outbox has no consumer to ask for a recovery. These are the outboxes and queues that waiting messages need. */
  needed(): QueueRecord[] {
    const { catalog, mesh, self, store } = this.parts;
    return Array.from(catalog.outboxes.all()).flatMap((outbox) => {
      const copy = store.copies.get(outbox.key);
      const { home } = outbox.placement;
      if (copy?.record === undefined || copy.held.size === 0) return [];
      if (home === self) {
        const queue = catalog.queues.find(outbox.definition.target as string);
        return queue !== undefined && this.hasFailedAlone(queue.placement.home) ? queue : [];
      }
      if (mesh.reachable(home)) return [];
      const isLost =
        !mesh.isFar(home) || mesh.isForgotten(home) || this.hasLasted(this.lostSinceMs, outbox, SITE_LOST_MS);
      return isLost ? outbox : [];
    });
  }

  /** Whether a broker is out of reach although its site isn't. */
  private hasFailedAlone(id: BrokerId): boolean {
    const { mesh, placer } = this.parts;
    if (mesh.reachable(id)) return false;
    if (!mesh.isFar(id)) return true;
    return (
      mesh.member(id)?.subnet !== mesh.self.subnet &&
      placer.sites.around(id).some((each) => mesh.reachable(each.id))
    );
  }

  private hasLasted(since: WeakMap<QueueRecord, number>, outbox: QueueRecord, waitMs: number): boolean {
    const { recheck, scheduler } = this.parts;
    if (!since.has(outbox)) {
      since.set(outbox, scheduler.now());
      scheduler.after(waitMs + 1, () => recheck.emit(outbox.key));
    }
    return scheduler.now() >= (since.get(outbox) as number) + waitMs;
  }

  private index(outbox: QueueRecord, isPresent: boolean): void {
    const target = outbox.definition.target as string;
    const outboxes = this.byTarget.get(target) ?? new Set();
    if (isPresent) this.byTarget.set(target, outboxes.add(outbox));
    else if (outboxes.delete(outbox) && outboxes.size === 0) this.byTarget.delete(target);
  }
}
