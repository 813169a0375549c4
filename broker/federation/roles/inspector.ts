import type { BrokerId } from '../../../topology/index.ts';
import type { QueueStatus } from '../api.ts';
import type { Needs } from '../parts.ts';
import { type AnyRecord, isMovable, isOutbox, type QueueRecord } from '../definitions.ts';
import { type Browsed, type QueueState, MessageCounts } from '../home/index.ts';
import type { Roles } from './roles.ts';
import { StrandingWatch } from './stranding-watch.ts';

type Parts = Needs<'catalog' | 'mesh' | 'placer' | 'self' | 'settingsOf' | 'store' | 'scheduler'>;

export interface HomeFigures extends QueueStatus {
  readonly bytes: number;
  /** This stays the same object for as long as the home lasts, so that callers can compute rates from it. */
  readonly counts: Readonly<MessageCounts>;
}

const DORMANT: HomeFigures = {
  ready: 0,
  unacknowledged: 0,
  consumers: 0,
  bytes: 0,
  counts: new MessageCounts(),
};

/** The messages for one queue that an outbox has yet to send. */
export interface Waiting {
  readonly vhost: string;
  readonly queue: string;
  readonly home: BrokerId;
  readonly messages: number;
  readonly bytes: number;
  readonly oldestAgeMs: number;
}

/** Totals over all queues of which this broker has a copy. Under a steady load, none of them should grow. */
export interface Holdings {
  readonly copies: number;
  readonly messages: number;
  readonly bytes: number;
  readonly settledRanges: number;
  readonly tombstones: number;
}

/**
 * Gives the API and commands this broker's figures and messages. Reading them changes no queue and starts no recovery.
 */
export class Inspector {
  private readonly watch: StrandingWatch;

  constructor(
    private readonly parts: Parts,
    private readonly roles: Roles,
  ) {
    this.watch = new StrandingWatch(parts, roles);
  }

  /** The members out of reach that may have messages of the queue which no broker in reach has. */
  strandedOn(record: QueueRecord): BrokerId[] {
    return this.watch.strandedOn(record);
  }

  /** Undefined unless the queue's home is on this broker, and has finished its takeover. */
  figures(key: string): HomeFigures | undefined {
    if (this.isDormant(key)) return DORMANT;
    const state = this.informed(key);
    return state && { ...state.status(), bytes: state.copy.bytes, counts: state.counts };
  }

  /** The first ready messages, in the order in which they would be delivered. Undefined as for `figures`. */
  browse(key: string, count: number): AsyncIterable<Browsed> | Browsed[] | undefined {
    return this.isDormant(key) ? [] : this.informed(key)?.browse(count);
  }

  /** The counters of the homes that are on this broker now. What an outbox forwards is counted at its queue. */
  *allCounts(): Iterable<Readonly<MessageCounts>> {
    for (const { home, record } of this.roles.all())
      if (home !== undefined && !isOutbox(record)) yield home.state.counts;
  }

  /** The sum of the counters of all homes that this broker has had since its start. */
  total(): MessageCounts {
    const total = new MessageCounts().add(this.roles.retired);
    for (const counts of this.allCounts()) total.add(counts);
    return total;
  }

  /** What waits to cross in the outboxes that are homed here. */
  outboxes(): Waiting[] {
    const { catalog, self } = this.parts;
    return Array.from(catalog.outboxes.homedAt(self)).flatMap(({ key, definition }) => {
      const state = this.roles.get(key)?.home?.state;
      const target = catalog.queues.find(definition.target as string);
      if (state === undefined || target === undefined) return [];
      const head = state.backlog.head();
      const { copy, ready } = state;
      return {
        vhost: definition.vhost,
        queue: target.definition.name,
        home: target.placement.home,
        messages: ready,
        bytes: Math.round((copy.bytes * ready) / Math.max(1, copy.held.size)),
        oldestAgeMs: head === undefined ? 0 : copy.stamped(head.source, head.counter).ageMs,
      };
    });
  }

  holdings(): Holdings {
    const { store, catalog } = this.parts;
    const sums = { copies: store.copies.size, messages: 0, bytes: 0, settledRanges: 0 };
    for (const copy of store.copies.values()) {
      sums.messages += copy.held.size;
      sums.bytes += copy.bytes;
      copy.settled.forEachRange(() => sums.settledRanges++);
    }
    return { ...sums, tombstones: catalog.tombstones };
  }

  /** The site that a queue belongs to. */
  siteOf(record: QueueRecord): string | undefined {
    const { mesh, placer } = this.parts;
    return (isMovable(record) && placer.sites.of(record)) || mesh.member(record.placement.home)?.subnet;
  }

  /** The site to which an argument or a policy ties it, so that it can't be moved to another. */
  namedSiteOf(record: AnyRecord): string | undefined {
    return this.parts.placer.sites.named(record);
  }

  /** How many holders a queue should have: its copies, as far as its site has members for them, and its minimum. */
  wantedHolders({ definition, placement }: QueueRecord): number {
    const { mesh, placer, settingsOf } = this.parts;
    const { copies, minCopies, minCopiesAlone } = settingsOf(definition);
    const available = Math.max(placer.sites.around(placement.home).length, placement.holders.length);
    return Math.max(Math.min(copies, available), mesh.members().length === 1 ? minCopiesAlone : minCopies);
  }

  /** The reachable holders. At the home, which alone can tell, it leaves out those without room for the backlog. */
  workingHolders(record: QueueRecord): BrokerId[] {
    const { mesh, placer, self } = this.parts;
    const { home, holders } = record.placement;
    return holders.filter((id) => mesh.reachable(id) && (home !== self || placer.hasRoomFor(record, id)));
  }

  /** Makes this broker the home on an operator's order. From another site, that also makes the entity belong to this one. Returns false if it may not hold the entity. */
  takeOver(record: AnyRecord): boolean {
    const { placer, self } = this.parts;
    const adopts = !placer.sites.includes(record, self);
    if (record.placement.home === self && !adopts) return true;
    if (!isMovable(record) || !placer.canHold(self) || (adopts && placer.sites.named(record) !== undefined))
      return false;
    placer.move(record, self, adopts);
    placer.ordered.set(record, record.placement.epoch);
    return true;
  }

  private isDormant(key: string): boolean {
    return this.roles.get(key)?.dormantUnder !== undefined;
  }

  private informed(key: string): QueueState | undefined {
    const state = this.roles.get(key)?.home?.state;
    return state?.dispatcher.mode === 'held' ? undefined : state;
  }
}
