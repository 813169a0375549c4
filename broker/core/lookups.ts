import type { Clock } from '../../runtime/index.ts';
import type { Mesh } from '../../topology/index.ts';
import { type Catalog, FAR_BATCH_MS } from '../federation/index.ts';
import { isServerMade, resourceKey, type Resource } from './names.ts';

/** Far brokers are asked about one name this often in vain, and from then on once in `REPEAT_MS`. */
const ASKS_PER_NAME = 3;
const REPEAT_MS = 3_600_000;
/** They are asked in vain this often about all names together, and from then on once in `REFILL_MS`. */
const ASKS_IN_VAIN = 32;
const REFILL_MS = 300_000;
const MAX_REMEMBERED = 4096;

/** `patient`: a miss is an error for the client. `hurried`: it goes on after a miss, so many must not slow it down. */
export type Patience = 'patient' | 'hurried';

/**
 * Asks the other brokers about names that this one doesn't know, before it says that they don't exist. A declare waits
 * only for near brokers, so far ones must be asked too. That costs bytes on every far link, so questions that find
 * nothing are rationed. Beyond the ration, a look-up waits for as long as a declare takes to arrive by itself.
 */
export class Lookups {
  /** The names that far brokers didn't know either, longest ago first. */
  private readonly misses = new Map<string, { readonly count: number; readonly atMs: number }>();
  /** The recent look-ups in vain. It falls by one in each `REFILL_MS`. */
  private spent = 0;
  private spentAtMs = 0;

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
    private readonly catalog: Catalog,
  ) {}

  /** Resolves when `isFound` says so, or when the other brokers have had their say. Look again then. */
  async ask(
    names: readonly Resource[],
    isFound: () => boolean,
    patience: Patience = 'patient',
  ): Promise<void> {
    await this.catalog.flush();
    if (isFound()) return;
    const farthestMs = this.farthestMs();
    // A server-made name is never declared again.
    const open = names.filter(
      (each) => !(isServerMade(each.name) && this.catalog.wasDeleted(each.vhost, each.name)),
    );
    if (farthestMs === undefined || open.length === 0) return;
    const fresh = open.filter((each) => this.mayAskAbout(each));
    const spent = this.spentNow();
    // A queue with a server-made name doesn't arrive by itself until it is bound or has lasted a while.
    if (fresh.some(({ name }) => spent < ASKS_IN_VAIN || isServerMade(name))) {
      const answered = this.catalog.flushFar();
      // A publish needs an exchange's bindings too, which may come after it.
      await (open.some(({ kind }) => kind === 'exchange') ? answered : this.until(isFound, answered));
    } else if (patience === 'patient' || (fresh.length > 0 && spent < 2 * ASKS_IN_VAIN)) {
      const waitMs = farthestMs + FAR_BATCH_MS;
      await this.until(isFound, new Promise((resolve) => this.clock.after(waitMs, resolve)));
    }
    if (!isFound()) this.missed(fresh);
  }

  /** The round-trip time to the farthest broker in reach. Undefined if none is far. */
  private farthestMs(): number | undefined {
    const { mesh } = this;
    const times = mesh.members().flatMap(({ id }) => (mesh.isFar(id) ? (mesh.distance(id)?.ms ?? []) : []));
    return times.length === 0 ? undefined : Math.max(...times);
  }

  private until(isFound: () => boolean, latest: Promise<void>): Promise<void> {
    return new Promise((resolve) => {
      const finish = (): void => {
        for (const stop of listening) stop();
        resolve();
      };
      const { queues, exchanges } = this.catalog;
      const listening = [queues, exchanges].map(({ changed }) => changed.on(() => isFound() && finish()));
      void latest.then(finish);
    });
  }

  private mayAskAbout(name: Resource): boolean {
    const miss = this.misses.get(resourceKey(name));
    return miss === undefined || miss.count < ASKS_PER_NAME || this.clock.now() - miss.atMs >= REPEAT_MS;
  }

  private spentNow(): number {
    return Math.max(0, this.spent - Math.floor((this.clock.now() - this.spentAtMs) / REFILL_MS));
  }

  private missed(names: readonly Resource[]): void {
    const atMs = this.clock.now();
    for (const key of names.map(resourceKey)) {
      const count = (this.misses.get(key)?.count ?? 0) + 1;
      this.misses.delete(key);
      this.misses.set(key, { count, atMs });
      if (this.misses.size > MAX_REMEMBERED) this.misses.delete(this.misses.keys().next().value as string);
    }
    if (names.every(({ name }) => isServerMade(name))) return;
    this.spent = Math.min(this.spentNow() + 1, 2 * ASKS_IN_VAIN);
    this.spentAtMs = atMs - ((atMs - this.spentAtMs) % REFILL_MS);
  }
}
