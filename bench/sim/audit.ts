import type { Delivery } from '../../broker/federation/index.ts';
import { Message, MessageFormat, NO_TTL, type ReadonlyIdSet } from '../../broker/model/index.ts';
import type { Copy, Store } from '../../broker/store/index.ts';
import type { Run, SimBroker } from './broker.ts';
import type { QueueKind } from './queues.ts';
import type { FaultHistory } from './fault-history.ts';
import type { World } from './world.ts';

/** All that is known of one published message, from outside the brokers. */
export interface Fate {
  readonly name: string;
  readonly message: Message;
  readonly queue: QueueKind;
  readonly origin: Run;
  readonly number: number;
  readonly publishedMs: number;
  readonly disksLostBefore: number;
  /** Its origin knew of no other member, as after the loss of its disk. A quorum queue then needs only one copy. */
  readonly originWasAlone: boolean;
  confirmed: boolean;
  /** The disks that had it when it was confirmed, if it is one that must be kept. */
  disks: number | undefined;
  deliveries: number;
  /** The routing keys under which it was delivered without a flag: its own, and that of its dead letter. */
  readonly unflagged: string[];
  acked: boolean;
  /** A purge or a delete took it, or its queue was gone before it was confirmed. */
  excused: boolean;
  /** Salvage and dead-lettering give a message a new id. This is the newest. */
  id: string | undefined;
}

/** A purge or a delete. It may take what was published before it ended. */
interface Clearance {
  readonly queue: QueueKind;
  endedMs: number;
}

const NO_PROPERTIES = Buffer.alloc(2);

function idOf(copy: Copy, source: number, counter: number): string {
  return `${copy.key} ${source} ${counter}`;
}

/** Follows every message, and throws at the moment that a promise about it is broken. */
export class Audit {
  readonly fates = new Map<string, Fate>();
  private readonly byId = new Map<string, Fate>();
  private readonly clearances: Clearance[] = [];
  /** For each queue and origin, the number of the last message that was delivered. */
  private readonly lastDelivered = new Map<string, number>();

  constructor(
    private readonly world: World,
    private readonly history: FaultHistory,
  ) {
    for (const broker of world.brokers) broker.opened.on((store) => this.watchStore(broker, store));
  }

  publish(origin: Run, queue: QueueKind, persistent: boolean, bytes?: number): Fate {
    const number = this.fates.size;
    const name = `<message ${number}>`;
    const body = Buffer.from(name.padEnd(bytes ?? this.world.pick([20, 20, 200, 2000])));
    const message = new Message(
      MessageFormat.amqp091,
      '',
      queue.name,
      persistent,
      number % 3,
      NO_TTL,
      NO_PROPERTIES,
      body,
    );
    const fate: Fate = {
      name,
      message,
      queue,
      origin,
      number,
      publishedMs: this.world.nowMs,
      disksLostBefore: this.history.disksLost,
      originWasAlone: origin.topology.members().length === 1,
      confirmed: false,
      disks: undefined,
      deliveries: 0,
      unflagged: [],
      acked: false,
      excused: false,
      id: undefined,
    };
    this.fates.set(name, fate);
    return fate;
  }

  /** Promise 2: it is on the disks of `copies` brokers, or of all that answer. */
  confirm(fate: Fate, queueIsGone: boolean): void {
    if (fate.confirmed) this.fail(fate, 'was confirmed twice');
    fate.confirmed = true;
    fate.excused ||= queueIsGone;
    if (!fate.message.persistent || !fate.queue.durable || fate.acked || fate.excused) return;
    const answering = this.history.company(fate.origin.broker, fate.publishedMs).length;
    const minCopies = fate.originWasAlone ? 1 : fate.queue.minCopies;
    const needed = Math.max(minCopies, Math.min(fate.queue.copies, answering));
    const disks = this.world.brokers.filter(({ disk }) => disk.hasSynced(Buffer.from(fate.name))).length;
    if (disks + this.disksLostSince(fate) < needed)
      this.fail(fate, `was confirmed on ${disks} disks, not ${needed}`);
    fate.disks = Math.min(disks + this.disksLostSince(fate), fate.queue.copies);
  }

  /** Promise 4: a duplicate is flagged, and without faults there is none and the order holds. */
  deliver({ message, redelivered }: Delivery): Fate {
    const fate = this.fateOf(message);
    if (!message.body.equals(fate.message.body)) this.fail(fate, 'was changed');
    if (!redelivered && fate.unflagged.includes(message.routingKey))
      this.fail(fate, 'was delivered twice without a flag');
    if (!redelivered) fate.unflagged.push(message.routingKey);
    fate.deliveries++;
    if (!this.history.isCalm || fate.queue.churns) return fate;
    if (fate.acked) this.fail(fate, 'was delivered after its ack, without any fault');
    if (fate.queue.ordered) {
      const stream = `${fate.queue.name} ${fate.origin.broker.name}`;
      if (redelivered || fate.number <= (this.lastDelivered.get(stream) ?? -1))
        this.fail(fate, 'came out of order');
      this.lastDelivered.set(stream, fate.number);
    }
    return fate;
  }

  /** Notes a purge or a delete. Returns the function to call when it has been answered. */
  clear(queue: QueueKind): () => void {
    const clearance = { queue, endedMs: Infinity };
    this.clearances.push(clearance);
    return () => {
      clearance.endedMs = this.world.nowMs;
    };
  }

  /** A message that was confirmed, must be delivered and hasn't been acked. */
  firstOwed(): Fate | undefined {
    return Array.from(this.fates.values()).find((fate) => {
      if (!fate.confirmed || fate.acked || fate.excused) return false;
      if (fate.disks === undefined) return this.history.isCalm && !fate.queue.churns;
      return this.disksLostSince(fate) < fate.disks;
    });
  }

  fail(fate: Fate, what: string): never {
    throw new Error(`${fate.name} from ${fate.origin.broker.name} to '${fate.queue.name}' ${what}`);
  }

  private disksLostSince(fate: Fate): number {
    return this.history.disksLost - fate.disksLostBefore;
  }

  private fateOf({ body }: Message): Fate {
    const fate = this.fates.get(body.toString('latin1', 0, body.indexOf('>') + 1));
    if (fate === undefined) throw new Error('a message appeared that nobody published');
    return fate;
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
        const fate = this.fateOf(message);
        fate.id = id;
        this.byId.set(id, fate);
      }
      return add(source, counter, stamped, message);
    };
    copy.settle = (ids) => {
      this.eachLive(copy, ids.without(copy.settled), (fate) => this.settled(fate));
      settle(ids);
    };
    copy.drop = (ids) => {
      this.eachLive(copy, ids.intersect(copy.held), (fate, id) => this.dropped(broker, copy, fate, id));
      drop(ids);
    };
    return copy;
  }

  private eachLive(copy: Copy, ids: ReadonlyIdSet, visit: (fate: Fate, id: [number, number]) => void): void {
    ids.forEach((source, counter) => {
      const id = idOf(copy, source, counter);
      const fate = this.byId.get(id);
      if (fate?.id === id && !fate.acked && !fate.excused) visit(fate, [source, counter]);
    });
  }

  private settled(fate: Fate): void {
    const cleared = this.clearances.some(
      ({ queue, endedMs }) => queue === fate.queue && fate.publishedMs <= endedMs,
    );
    if (!cleared) this.fail(fate, 'was settled, but nobody acked, purged or deleted it');
    fate.excused = true;
  }

  /** A copy may go only when `copies` other disks have the message. */
  private dropped(dropper: SimBroker, copy: Copy, fate: Fate, [source, counter]: [number, number]): void {
    if (!fate.message.persistent || !copy.durable) return;
    const others = this.world.brokers.filter(
      (broker) =>
        broker !== dropper &&
        broker.lastStore?.copies.get(copy.key)?.held.has(source, counter) === true &&
        broker.disk.hasSynced(Buffer.from(fate.name)),
    );
    if (others.length + this.disksLostSince(fate) >= fate.queue.copies) return;
    this.fail(fate, `was dropped by ${dropper.name} while only ${others.length} other disks had it`);
  }
}
