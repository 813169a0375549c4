import { Deque } from '../../../runtime/index.ts';
import type { IdSet, Message } from '../../model/index.ts';
import type { ConsumerOptions, Flow } from '../flow/index.ts';
import type { Taken } from './backlog.ts';
import type { SelectorIndex } from './indexes.ts';

/** One attached broker, as the destination of deliveries. */
export interface DeliveryTarget {
  /** Called after the queue has settled messages. */
  confirmSettled(): void;
  readonly flow: Flow;
  /** The ids that have been delivered to that broker and aren't acknowledged yet. */
  readonly unacked: IdSet;
}

/** A consumer at its queue's home: it counts the credit that its proxy has granted, and sends it deliveries. */
export class Subscriber {
  /** False once it is cancelled, and while another is the queue's single active consumer. */
  isOpen = true;
  /** Whether it is in a rotation, or is waiting for its lane to clear. */
  isQueued = false;
  selectorIndex: SelectorIndex | undefined;
  private sentMessages = 0;
  private sentBytes = 0;
  private grantedMessages = 0;
  private grantedBytes = 0;

  constructor(
    readonly target: DeliveryTarget,
    readonly options: ConsumerOptions,
  ) {}

  protected get hasCredit(): boolean {
    return this.sentMessages < this.grantedMessages && this.sentBytes < this.grantedBytes;
  }

  protected get hasRoom(): boolean {
    return this.hasCredit;
  }

  /** Whether it has credit, and there may be a ready message that its selector takes. */
  get wantsMore(): boolean {
    return this.hasRoom && this.isOpen && this.selectorIndex?.untested.size !== 0;
  }

  grant(messages: number, bytes: number): void {
    this.grantedMessages = messages;
    this.grantedBytes = bytes;
  }

  deliver({ source, counter, redelivered, returns, message }: Taken): void {
    const { consumer } = this.options;
    this.count(message);
    this.target.unacked.add(source, counter);
    this.target.flow.send({ type: 'deliver', consumer, source, counter, redelivered, returns, message });
  }

  /** Called on cancel, so that a subclass can requeue the messages that it holds. */
  close(): void {}

  protected count(message: Message): void {
    this.sentMessages++;
    this.sentBytes += message.size;
  }
}

interface Rotation {
  readonly priority: number;
  readonly subscribers: Deque<Subscriber>;
}

/** A queue's subscribers, and which one gets the next message: those of the highest priority with credit take turns. */
export class Subscribers {
  /** In the order in which they subscribed. */
  private all = new Set<Subscriber>();
  /** The subscribers that want more, grouped by priority, the highest first. */
  private rotations: Rotation[] = [];

  constructor(
    private readonly singleActive: boolean,
    private readonly wake: () => void,
  ) {}

  get size(): number {
    return this.all.size;
  }

  admits(exclusive: boolean): boolean {
    if (exclusive && this.singleActive) return false;
    const first = this.first();
    return first === undefined || !(exclusive || first.options.exclusive);
  }

  /** Adds a subscriber. The last home's single active consumer stays active, whichever broker attaches first. */
  add(subscriber: Subscriber): void {
    if (this.singleActive && subscriber.options.served) this.all = new Set([subscriber, ...this.all]);
    else this.all.add(subscriber);
    if (this.singleActive) this.activateFirst();
  }

  remove(subscriber: Subscriber): void {
    subscriber.isOpen = false;
    this.all.delete(subscriber);
    if (this.singleActive) this.activateFirst();
    if (!subscriber.isQueued) return;
    // Remove it now and not when its turn comes, because on an empty queue that never happens.
    const rotation = this.rotationOf(subscriber);
    for (const other of rotation.drain()) if (other !== subscriber) rotation.push(other);
    this.rotations = this.rotations.filter(({ subscribers }) => subscribers.length > 0);
  }

  /** Puts the subscriber into its rotation, if it wants more and isn't there yet. */
  enqueue(subscriber: Subscriber): void {
    if (subscriber.isQueued || !subscriber.wantsMore) return;
    subscriber.isQueued = true;
    this.rotationOf(subscriber).push(subscriber);
    this.wake();
  }

  /** The subscriber whose turn it is. It keeps its turn until `served` is called. */
  next(): Subscriber | undefined {
    for (const { subscribers } of this.rotations) {
      for (let subscriber = subscribers.at(0); subscriber !== undefined; subscriber = subscribers.at(0)) {
        if (subscriber.wantsMore && !subscriber.target.flow.congested) return subscriber;
        subscribers.shift();
        if (subscriber.wantsMore) this.awaitLink(subscriber);
        else subscriber.isQueued = false;
      }
    }
    return undefined;
  }

  served(subscriber: Subscriber): void {
    if (this.all.size === 1) return;
    const rotation = this.rotationOf(subscriber);
    rotation.push(rotation.shift() as Subscriber);
  }

  private first(): Subscriber | undefined {
    return this.all.values().next().value;
  }

  private activateFirst(): void {
    const first = this.first();
    for (const subscriber of this.all) subscriber.isOpen = subscriber === first;
    if (first !== undefined) this.enqueue(first);
  }

  private awaitLink(subscriber: Subscriber): void {
    subscriber.target.flow.whenClear(() => {
      subscriber.isQueued = false;
      this.enqueue(subscriber);
    });
  }

  private rotationOf({ options: { priority } }: Subscriber): Deque<Subscriber> {
    for (const rotation of this.rotations) if (rotation.priority === priority) return rotation.subscribers;
    const subscribers = new Deque<Subscriber>();
    this.rotations = [...this.rotations, { priority, subscribers }].sort((a, b) => b.priority - a.priority);
    return subscribers;
  }
}
