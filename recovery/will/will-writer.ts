import { type Clock, Throttle } from '../../runtime/index.ts';
import type { BrokerId, Distance, Topology } from '../../topology/index.ts';
import type { Entities } from '../entities.ts';
import type { WillHead } from '../messages.ts';
import type { Mode } from '../mode.ts';
import { type Bequest, sameIds, type Will } from './will.ts';
import { WillCopy } from './will-copy.ts';

const HEAD_PAUSE_MS = 50;
const DISTANCES_PAUSE_MS = 1000;
const CHAIN_LENGTH = 16;

/** Looking for changes takes time in proportion to the entities, so the pause grows with them. */
function entitiesPauseMs(count: number): number {
  return Math.max(100, count / 10);
}

function differsMarkedly(told: Distance, now: Distance): boolean {
  return told.hops !== now.hops || Math.abs(told.ms - now.ms) > 2 + Math.min(told.ms, now.ms) / 2;
}

/** Keeps this broker's will up to date with its watchers. While nothing changes, nothing is sent. */
export class WillWriter {
  private will: Will;
  private readonly copies = new Map<BrokerId, WillCopy>();
  private readonly headJob: Throttle;
  private readonly distancesJob: Throttle;
  private readonly entitiesJob: Throttle;

  constructor(
    clock: Clock,
    private readonly topology: Topology,
    private readonly entities: Entities,
    private readonly mode: Mode,
  ) {
    const head = { mode: mode.name, tolerance: mode.tolerance, watchers: [], links: [], chain: [] };
    this.will = { head, distances: new Map(), entities: new Map() };
    const throttle = (job: () => void, pauseMs: () => number): Throttle =>
      new Throttle(clock, job, () => ({ burst: 1, intervalMs: pauseMs() }));
    this.headJob = throttle(this.writeHead.bind(this), () => HEAD_PAUSE_MS);
    this.distancesJob = throttle(this.writeDistances.bind(this), () => DISTANCES_PAUSE_MS);
    this.entitiesJob = throttle(this.writeEntities.bind(this), () =>
      entitiesPauseMs(this.will.entities.size),
    );
  }

  get head(): WillHead {
    return this.will.head;
  }

  topologyChanged(): void {
    this.headJob.request();
    this.distancesJob.request();
  }

  entitiesChanged(): void {
    this.entitiesJob.request();
  }

  stop(): void {
    for (const job of [this.headJob, this.distancesJob, this.entitiesJob]) job.stop();
    for (const copy of this.copies.values()) copy.close();
  }

  private writeHead(): void {
    const old = this.will.head;
    const head: WillHead = {
      ...old,
      watchers: this.mode.watchers().toSorted(),
      links: this.topology.neighbours().toSorted(),
      chain: this.topology.chain().slice(0, CHAIN_LENGTH),
    };
    const same =
      sameIds(head.watchers, old.watchers) &&
      sameIds(head.links, old.links) &&
      sameIds(head.chain, old.chain);
    if (!same) this.amend({ head });
    this.appoint(head.watchers);
  }

  private appoint(watchers: readonly BrokerId[]): void {
    for (const [id, copy] of this.copies) if (copy.closed) this.copies.delete(id);
    for (const id of watchers) {
      if (this.copies.has(id)) continue;
      const copy = new WillCopy(
        this.topology,
        id,
        () => this.will,
        () => this.headJob.request(),
      );
      this.copies.set(id, copy);
      copy.update();
    }
    // The old watchers stay until the new ones have the will, so that there are never too few.
    if (!watchers.every((id) => this.copies.get(id)?.kept)) return;
    for (const [id, copy] of this.copies) {
      if (watchers.includes(id)) continue;
      copy.revoke();
      this.copies.delete(id);
    }
  }

  private writeDistances(): void {
    const distances = new Map<BrokerId, Distance>();
    for (const [id, now] of this.topology.distanceVector()) {
      const told = this.will.distances.get(id);
      distances.set(
        id,
        told === undefined || differsMarkedly(told, now) ? { hops: now.hops, ms: now.ms } : told,
      );
    }
    this.amend({ distances });
  }

  private writeEntities(): void {
    const entities = new Map<string, Bequest>();
    for (const { key, holders, users } of this.entities.homedAt(this.topology.self.id)) {
      const told = this.will.entities.get(key);
      const same = told !== undefined && sameIds(told.holders, holders) && sameIds(told.users, users);
      entities.set(key, same ? told : { holders: [...holders], users: [...users] });
    }
    this.amend({ entities });
  }

  private amend(part: Partial<Will>): void {
    this.will = { ...this.will, ...part };
    for (const copy of this.copies.values()) copy.update();
  }
}
