import { Deque } from '../../../runtime/index.ts';
import type { IdSet, Message } from '../../model/index.ts';
import type { ConsumerOptions, Flow } from '../flow/index.ts';
import type { Taken } from './backlog.ts';
import type { SelectorIndex } from './indexes.ts';

/** Where deliveries to one broker go. */
export interface DeliveryTarget {
  /** Called after the queue has settled messages. */
  confirmSettled(): void;
  readonly flow: Flow;
  /** The ids that its consumers have, or that are on their way to them. */
  readonly inHand: IdSet;
}

/** A consumer as the home sees it. */
export class Subscriber {
  /** False once it is cancelled, and while another is the queue's single active consumer. */
  isOpen = true;
  /** It is waiting for its turn, or for its link to clear. */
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

  /** It has room, and hasn't turned down all that is ready. */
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
    this.target.inHand.add(source, counter);
    this.target.flow.send({ type: 'deliver', consumer, source, counter, redelivered, returns, message });
  }

  /** It is cancelled, and gives back what it holds. */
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

/** A queue's consumers, and whose turn it is: the highest priority that has credit, and within that in rotation. */
export class Subscribers {
  /** The oldest first. */
  private all = new Set<Subscriber>();
  /** The hungry ones, the highest priority first. */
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

  /** The single active consumer of the last home stays that, whichever broker attaches first. */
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
    // Now and not at its turn, which never comes on an empty queue.
    const rotation = this.rotationOf(subscriber);
    for (const other of rotation.drain()) if (other !== subscriber) rotation.push(other);
    this.rotations = this.rotations.filter(({ subscribers }) => subscribers.length > 0);
  }

  /** It may have become hungry. */
  enqueue(subscriber: Subscriber): void {
    if (subscriber.isQueued || !subscriber.wantsMore) return;
    subscriber.isQueued = true;
    this.rotationOf(subscriber).push(subscriber);
    this.wake();
  }

  /** The one whose turn it is. It keeps its turn until it is `served`. */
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
