import { isDeepStrictEqual } from 'node:util';
import { type Clock, type Pace, Throttle } from '../../runtime/index.ts';
import type { BrokerId, Distance, Topology } from '../../topology/index.ts';
import type { Entities } from '../entities.ts';
import type { WillHead } from '../messages.ts';
import type { Mode } from '../mode.ts';
import { isResident } from '../site.ts';
import { type WillEntry, sameIds, type Will } from './will.ts';
import { WillCopy } from './will-copy.ts';

const HEAD_PACE = { burst: 1, intervalMs: 50 };
const DISTANCES_PACE = { burst: 1, intervalMs: 1000 };
const CHAIN_LENGTH = 16;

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
    this.headJob = new Throttle(clock, () => this.writeHead(), HEAD_PACE);
    this.distancesJob = new Throttle(clock, () => this.writeDistances(), DISTANCES_PACE);
    // Looking for changes takes time in proportion to the entities, so the pause grows with them.
    const entitiesPace = (): Pace => ({
      burst: 1,
      intervalMs: Math.max(100, entities.load(topology.self.id) / 10),
    });
    this.entitiesJob = new Throttle(clock, () => this.writeEntities(), entitiesPace);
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
    const { topology } = this;
    const isHere = (id: BrokerId): boolean => isResident(topology, id);
    const old = this.will.head;
    const head: WillHead = {
      ...old,
      // A mobile broker's absence is no failure, so nobody watches it.
      watchers: topology.self.mobile ? [] : this.mode.watchers().toSorted(),
      links: topology.neighbours().filter(isHere).toSorted(),
      chain: topology.chain().filter(isHere).slice(0, CHAIN_LENGTH),
    };
    if (!isDeepStrictEqual(head, old)) this.amend({ head });
    this.appoint(head.watchers);
  }

  private appoint(watchers: readonly BrokerId[]): void {
    for (const [id, copy] of this.copies) if (copy.closed) this.copies.delete(id);
    for (const id of watchers) {
      if (this.copies.has(id)) continue;
      this.copies.set(id, new WillCopy(this.topology, id, this.will, () => this.headJob.request()));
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
      distances.set(id, told === undefined || differsMarkedly(told, now) ? now : told);
    }
    this.amend({ distances });
  }

  private writeEntities(): void {
    const entities = new Map<string, WillEntry>();
    for (const { key, holders, clientBrokers } of this.entities.homedAt(this.topology.self.id)) {
      // A watcher's catalog has the holders too, so an entity without clients needs no entry.
      if (clientBrokers.length === 0) continue;
      const told = this.will.entities.get(key);
      const same =
        told !== undefined && sameIds(told.holders, holders) && sameIds(told.clientBrokers, clientBrokers);
      entities.set(key, same ? told : { holders: [...holders], clientBrokers: [...clientBrokers] });
    }
    this.amend({ entities });
  }

  private amend(part: Partial<Will>): void {
    this.will = { ...this.will, ...part };
    for (const copy of this.copies.values()) copy.update(this.will);
  }
}
