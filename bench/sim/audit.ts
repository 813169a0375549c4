import { type Delivery, targetOf } from '../../broker/federation/index.ts';
import type { Message, ReadonlyIdSet } from '../../broker/model/index.ts';
import type { Copy, Store } from '../../broker/store/index.ts';
import type { Run, SimBroker } from './broker.ts';
import { plainMessage, type QueueKind } from './queues.ts';
import type { FaultHistory } from './fault-history.ts';
import type { World } from './world.ts';

/** What the audit knows of one published message, seen from outside the brokers. */
export class TrackedMessage {
  /** Its origin knew of no other member, as after the loss of its disk. A quorum queue then needs only one copy. */
  readonly originWasAlone: boolean;
  confirmed = false;
  /** How many disks had it when it was confirmed. Undefined unless it is persistent and in a durable queue. */
  disks: number | undefined;
  deliveries = 0;
  /** The routing keys under which it was delivered without a flag: its own, and that of its dead letter. */
  readonly unflagged: string[] = [];
  acked = false;
  /** It need not be delivered: a purge or a delete took it, or its queue was gone before it was confirmed. */
  excused = false;
  /** Salvage and dead-lettering give a message a new id. This is the newest. */
  id: string | undefined;

  constructor(
    readonly number: number,
    readonly name: string,
    readonly message: Message,
    readonly queue: QueueKind,
    readonly origin: Run,
    readonly publishedMs: number,
    readonly disksLostBefore: number,
  ) {
    this.originWasAlone = origin.topology.members().length === 1;
  }
}

/** A purge or a delete. It may take what was published before it ended. */
interface Removal {
  readonly queue: QueueKind;
  endedMs: number;
}

/** The key of the queue that a copy is of, or whose outbox it is of. */
function queueOf({ key }: Copy): string {
  return targetOf(key) ?? key;
}

function idOf(copy: Copy, source: number, counter: number): string {
  return `${queueOf(copy)} ${source} ${counter}`;
}

/**
 * Follows every message of a simulated run, and throws as soon as a guarantee about one is broken. Clients report
 * publishes, confirms and deliveries. It sees the rest by wrapping the methods of each store's copies.
 */
export class Audit {
  readonly messages = new Map<string, TrackedMessage>();
  private readonly byId = new Map<string, TrackedMessage>();
  private readonly removals: Removal[] = [];
  /** For each consumer, and each queue and origin, the number of the last message that was delivered. */
  private readonly lastDelivered = new Map<object, Map<string, number>>();

  constructor(
    private readonly world: World,
    private readonly history: FaultHistory,
  ) {
    for (const broker of world.brokers) broker.opened.on((store) => this.watchStore(broker, store));
  }

  publish(origin: Run, queue: QueueKind, persistent: boolean, bytes?: number): TrackedMessage {
    const number = this.messages.size;
    const name = `<message ${number}>`;
    const body = Buffer.from(name.padEnd(bytes ?? this.world.pick([20, 20, 200, 2000])));
    const message = plainMessage(queue.name, body, persistent, number % 3);
    const { world, history } = this;
    const tracked = new TrackedMessage(number, name, message, queue, origin, world.nowMs, history.disksLost);
    this.messages.set(name, tracked);
    return tracked;
  }

  /** Promise 2: a confirmed message is on the disks of `copies` brokers, or of all that answer. */
  confirm(tracked: TrackedMessage, queueIsGone: boolean): void {
    if (tracked.confirmed) this.fail(tracked, 'was confirmed twice');
    tracked.confirmed = true;
    tracked.excused ||= queueIsGone;
    if (!tracked.message.persistent || !tracked.queue.durable || tracked.acked || tracked.excused) return;
    const { broker: origin } = tracked.origin;
    const reachable = this.history.reachableSince(origin, tracked.publishedMs);
    // A mobile broker has a copy only in its own outbox, and a quorum queue has none there.
    const hasOutbox = tracked.queue.minCopies === 1;
    const answering = reachable.filter(
      ({ plan, site }) => !plan.mobile || (hasOutbox && site === origin.site),
    ).length;
    const minCopies = tracked.originWasAlone ? 1 : tracked.queue.minCopies;
    const needed = Math.max(minCopies, Math.min(tracked.queue.copies, answering));
    const disks = this.world.brokers.filter(({ disk }) => disk.hasSynced(Buffer.from(tracked.name))).length;
    if (disks + this.disksLostSince(tracked) < needed)
      this.fail(tracked, `was confirmed on ${disks} disks, not ${needed}`);
    tracked.disks = Math.min(disks + this.disksLostSince(tracked), tracked.queue.copies);
  }

  /** Promise 4: a duplicate is flagged, and without faults there is none and the order holds. */
  deliver({ message, redelivered }: Delivery, consumer: object = this): TrackedMessage {
    const tracked = this.trackedOf(message);
    if (!message.body.equals(tracked.message.body)) this.fail(tracked, 'was changed');
    if (!redelivered && tracked.unflagged.includes(message.routingKey))
      this.fail(tracked, 'was delivered twice without a flag');
    if (!redelivered) tracked.unflagged.push(message.routingKey);
    tracked.deliveries++;
    if (!this.history.hasHadNoFault || tracked.queue.churns) return tracked;
    if (tracked.acked) this.fail(tracked, 'was delivered after its ack, without any fault');
    if (tracked.queue.ordered) {
      const stream = `${tracked.queue.name} ${tracked.origin.broker.name}`;
      const last = this.lastDelivered.get(consumer) ?? new Map<string, number>();
      // Without subnets, routes move once links are seen to be thin, and what was on its way is sent again.
      const mayBeFlagged = this.world.hasSites && tracked.origin.broker.plan.subnet === 'default';
      if (redelivered && !mayBeFlagged) this.fail(tracked, 'was flagged, without any fault');
      if (tracked.number <= (last.get(stream) ?? -1)) this.fail(tracked, 'came out of order');
      this.lastDelivered.set(consumer, last.set(stream, tracked.number));
    }
    return tracked;
  }

  /** Notes a purge or a delete. Returns the function to call when it has been answered. */
  clear(queue: QueueKind): () => void {
    const removal = { queue, endedMs: Infinity };
    this.removals.push(removal);
    return () => {
      removal.endedMs = this.world.nowMs;
    };
  }

  /**
   * Finds a message that was confirmed and must still be delivered. One whose disks may all have been lost need not be.
   */
  firstUndelivered(): TrackedMessage | undefined {
    return Array.from(this.messages.values()).find((tracked) => {
      if (!tracked.confirmed || tracked.acked || tracked.excused) return false;
      if (tracked.disks === undefined) return this.history.hasHadNoFault && !tracked.queue.churns;
      return this.disksLostSince(tracked) < tracked.disks;
    });
  }

  fail(tracked: TrackedMessage, what: string): never {
    throw new Error(`${tracked.name} from ${tracked.origin.broker.name} to '${tracked.queue.name}' ${what}`);
  }

  private disksLostSince(tracked: TrackedMessage): number {
    return this.history.disksLost - tracked.disksLostBefore;
  }

  private trackedOf({ body }: Message): TrackedMessage {
    const tracked = this.messages.get(body.toString('latin1', 0, body.indexOf('>') + 1));
    if (tracked === undefined) throw new Error('a message appeared that nobody published');
    return tracked;
  }

  private watchStore(broker: SimBroker, store: Store): void {
    for (const copy of store.copies.values()) this.watchCopy(broker, copy);
    const createCopy = store.createCopy.bind(store);
    store.createCopy = (key, durable) => this.watchCopy(broker, createCopy(key, durable));
  }

  private watchCopy(broker: SimBroker, copy: Copy): Copy {
    const [add, settle, drop] = [copy.add.bind(copy), copy.settle.bind(copy), copy.drop.bind(copy)];
    copy.add = (source, counter, stamped, message) => {
      const id = idOf(copy, source, counter);
      if (!this.byId.has(id)) {
        const tracked = this.trackedOf(message);
        tracked.id = id;
        this.byId.set(id, tracked);
      }
      return add(source, counter, stamped, message);
    };
    copy.settle = (ids) => {
      // An outbox settles what it has forwarded, which is to let go of a copy.
      if (queueOf(copy) !== copy.key) {
        this.eachLive(copy, ids.intersect(copy.held), (tracked, id) =>
          this.forwarded(broker, copy, tracked, id),
        );
        return settle(ids);
      }
      this.eachLive(copy, ids.without(copy.settled), (tracked) => this.settled(tracked));
      ids.without(copy.settled).forEach((source, counter) => this.movedOn(idOf(copy, source, counter)));
      settle(ids);
    };
    copy.drop = (ids) => {
      // A purge may settle what an outbox has yet to fetch from this copy.
      const check = queueOf(copy) === copy.key ? 'dropped' : 'forwarded';
      this.eachLive(copy, ids.intersect(copy.held), (tracked, id) => this[check](broker, copy, tracked, id));
      drop(ids);
    };
    return copy;
  }

  private eachLive(
    copy: Copy,
    ids: ReadonlyIdSet,
    visit: (tracked: TrackedMessage, id: [number, number]) => void,
  ): void {
    ids.forEach((source, counter) => {
      const id = idOf(copy, source, counter);
      const tracked = this.byId.get(id);
      if (tracked?.id === id && !tracked.acked && !tracked.excused) visit(tracked, [source, counter]);
    });
  }

  /**
   * A dead letter is a new publish, so its new queue may confirm it on one disk while the other brokers have alarms.
   * Unlike dead brokers, those then hear that their old copies are settled.
   */
  private movedOn(oldId: string): void {
    const tracked = this.byId.get(oldId);
    if (tracked?.disks === undefined || tracked.id === oldId) return;
    if (this.world.brokers.some((broker) => this.history.wasAlarmed(broker, tracked.publishedMs)))
      tracked.disks = Math.min(tracked.disks, this.disksLostSince(tracked) + 1);
  }

  private settled(tracked: TrackedMessage): void {
    if (!this.wasCleared(tracked)) this.fail(tracked, 'was settled, but nobody acked, purged or deleted it');
    tracked.excused = true;
  }

  private forwarded(broker: SimBroker, copy: Copy, tracked: TrackedMessage, id: [number, number]): void {
    // During a fault, a broker's own outbox may reach its bound, and drop transient messages.
    if (this.wasCleared(tracked) || (!copy.durable && !this.history.hasHadNoFault)) tracked.excused = true;
    else this.dropped(broker, copy, tracked, id);
  }

  private wasCleared(tracked: TrackedMessage): boolean {
    return this.removals.some(
      ({ queue, endedMs }) => queue === tracked.queue && tracked.publishedMs <= endedMs,
    );
  }

  /** A broker may drop its copy of a message only when `copies` other disks have it. */
  private dropped(
    dropper: SimBroker,
    copy: Copy,
    tracked: TrackedMessage,
    [source, counter]: [number, number],
  ): void {
    if (!tracked.message.persistent || !copy.durable) return;
    const others = this.world.brokers.filter(
      (broker) =>
        Array.from(broker.lastStore?.copies.values() ?? []).some(
          (other) => other !== copy && queueOf(other) === queueOf(copy) && other.held.has(source, counter),
        ) && broker.disk.hasSynced(Buffer.from(tracked.name)),
    );
    if (others.length + this.disksLostSince(tracked) >= tracked.queue.copies) return;
    this.fail(tracked, `was dropped by ${dropper.name} while only ${others.length} other disks had it`);
  }
}
