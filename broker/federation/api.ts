/** The federation's interface to the core: the catalog, queues, deliveries, and the rules that the core supplies. */
import type { Signal } from '../../runtime/index.ts';
import type { Message } from '../model/index.ts';
import type {
  BindingDefinition,
  ExchangeDefinition,
  ExchangeRecord,
  QueueDefinition,
  QueueRecord,
} from './definitions.ts';
import type { ExtensionAnswer, ExtendedQueue, Extension } from './extension.ts';

export interface Change<Item> {
  readonly item: Item;
  /** False if the item has been deleted. True if it is new, or its definition or placement has changed. */
  readonly present: boolean;
}

/** Exchanges or queues, by name within a vhost. */
export interface Names<Item> {
  get(vhost: string, name: string): Item | undefined;
  all(): Iterable<Item>;
  readonly changed: Signal<Change<Item>>;
}

/**
 * The definitions that every broker has. A change is visible on this broker at once, and its signal fires before the
 * call returns. `flush` waits for the near brokers. Built-in exchanges aren't listed, but can be bound.
 */
export interface Catalog {
  readonly exchanges: Names<ExchangeRecord>;
  readonly queues: Names<QueueRecord>;
  /** The bindings whose two ends exist. Deleting either end deletes the binding, and fires `bindingChanged`. */
  bindings(): Iterable<BindingDefinition>;
  readonly bindingChanged: Signal<Change<BindingDefinition>>;

  /** Declares a name that must be free, with this broker as its home. */
  declareExchange(definition: ExchangeDefinition): ExchangeRecord;
  declareQueue(definition: QueueDefinition): QueueRecord;
  /** With `isAutoDelete`, the exchange is restored if another broker turns out to have bound it meanwhile. */
  deleteExchange(exchange: ExchangeRecord, isAutoDelete?: boolean): void;
  /** Binding and unbinding are idempotent. An exchange that isn't in the catalog is taken to be built in. */
  bind(binding: BindingDefinition): void;
  unbind(binding: BindingDefinition): void;

  /** Durable values that the catalog replicates without reading them, such as users. The last write wins. */
  value(section: string, name: string): Buffer | undefined;
  values(section: string): [name: string, value: Buffer][];
  /** A value of undefined deletes the entry. */
  setValue(section: string, name: string, value: Buffer | undefined): void;
  /**
   * Says that a section's values change all the time, and that an old one will do. Their changes then cross far links
   * only every ten minutes. A new or deleted value crosses at once. Every broker must say so.
   */
  treatAsCheckpoints(section: string): void;
  readonly valueChanged: Signal<{ readonly section: string; readonly name: string }>;

  /**
   * Resolves once this broker's changes are on its disk and at every near broker in reach, and theirs are here, or after
   * a bounded wait. A declared name then has the definition that won among them. Far brokers get the changes later.
   */
  flush(): Promise<void>;
  /** Like `flush`, with far brokers too: afterwards an unknown name doesn't exist. It costs bytes on every far link. */
  flushFar(): Promise<void>;
  /** Whether the catalog still has the tombstone of a queue. */
  wasDeleted(vhost: string, queue: string): boolean;
  /** Resolves after the first comparison with another broker's catalog, or at once on a broker that is alone. */
  readonly caughtUp: Promise<void>;
}

/** Receives a publish's confirm, once for each queue. It may be called from inside `publish`. */
export interface Receipt {
  /** `stored` is false if the queue refused the message. A `cause` says that a retry would be refused too. */
  settled(stored: boolean, cause?: string): void;
}

/** An unacknowledged message. It stays valid when the queue's home changes. Call one of its outcomes, once. */
export interface Delivery {
  readonly message: Message;
  readonly redelivered: boolean;
  /** How many earlier deliveries of the message were requeued. */
  readonly returns: number;
  /** When the message reached its origin, on this broker's clock. It is set only for a consumer with a `Timing`. */
  readonly publishedAtMs?: number | undefined;
  ack(): void;
  /** Refuses the message for good, so that it is dead-lettered. */
  reject(): void;
  /** Puts the message back in its place in the queue. The requeues of one turn take effect together. */
  requeue(): void;
  /** Like `requeue`, but doesn't count towards the delivery limit, because the consumer didn't try the message. */
  release(): void;
  /** Like `release`, and the message isn't flagged as redelivered either, because no client has seen it. */
  giveBack(): void;
  /** Frees the memory of `message` once it has been written to the client's socket. */
  forgetMessage?(): void;
}

/** A consumer as its protocol implements it: the federation delivers messages into it. */
export interface Sink {
  /**
   * How many more deliveries the sink takes now: 0 while its socket is full, `Infinity` without a limit. Call
   * `Subscription.wake` when this has risen.
   */
  credit(): number;
  /** Called only while the sink has credit. The sink may acknowledge from inside the call. */
  deliver(delivery: Delivery): void;
  /** Reports that the queue was deleted. It isn't called after `Subscription.cancel`. */
  cancelled(): void;
  /** Reports messages that the home dropped under the consumer's `Timing`, instead of delivering them. */
  skipped?(late: number, superseded: number): void;
}

/** What a consumer with a deadline asks of the home. */
export interface Timing {
  readonly deadlineMs: number;
  readonly late: 'deliver' | 'drop' | 'dead-letter';
  /** Unless this is 0, the consumer gets only the newest message of each routing key, once in each such period. */
  readonly samplePeriodMs: number;
}

export interface ConsumeOptions {
  readonly exclusive: boolean;
  /** Consumers of a lower priority get messages only while the higher ones have no credit. */
  readonly priority: number;
  /** The consumer gets only the messages that match this SQL selector. The others stay for other consumers. */
  readonly selector?: string | undefined;
  readonly timing?: Timing | undefined;
}

/** A running consumer. Nothing is delivered before the first `wake`, so the protocol can answer its client first. */
export interface Subscription {
  /** Tells the consumer that its sink's credit may have changed. It is cheap enough to call after every ack. */
  wake(): void;
  /**
   * Resolves once the sink's credit is used up or the queue is empty, and all deliveries have arrived. With `once`, the
   * home is asked only one time, so the drain ends even if messages keep coming.
   */
  drain(once?: boolean): Promise<void>;
  /** Stops deliveries at once, and leaves those made unacknowledged. Resolves once the home knows; never rejects. */
  cancel(): Promise<void>;
}

export interface QueueStatus {
  readonly ready: number;
  readonly unacknowledged: number;
  readonly consumers: number;
}

export type RefusalReason = 'deleted' | 'exclusive-consumer' | 'in-use' | 'not-empty' | 'unavailable';

/** Why a queue's home refused a call. `unavailable` means that no home answered within the bounded wait. */
export class QueueRefusal extends Error {
  override readonly name = 'QueueRefusal';

  constructor(readonly reason: RefusalReason) {
    super(`the queue refused: ${reason}`);
  }
}

export interface DeleteConditions {
  readonly ifUnused: boolean;
  readonly ifEmpty: boolean;
}

/**
 * A queue as any broker's clients use it, wherever its home is. Calls reach the home in order, wait through a recovery,
 * and reject with a `QueueRefusal`.
 */
export interface Queue {
  /**
   * Always takes the message. Returns false if the publisher should pause until `whenRoom` calls back. With `isRepeat`,
   * the message is delivered flagged as redelivered.
   */
  publish(message: Message, receipt: Receipt | undefined, isRepeat?: boolean): boolean;
  whenRoom(resume: () => void): void;
  consume(sink: Sink, options: ConsumeOptions): Promise<Subscription>;
  /** The next message and how many are ready after it, or undefined if there is none. */
  get(): Promise<{ readonly delivery: Delivery; readonly ready: number } | undefined>;
  /** Calls the queue's extension at its home. `waitMs` lengthens the time-out, for a call that waits on purpose. */
  callExtension(body: Buffer, waitMs: number): Promise<ExtensionAnswer>;
  /** Resolves with true once no earlier publish of this broker waits in an outbox, or with false after a bounded wait. */
  forwarded(): Promise<boolean>;
  status(): Promise<QueueStatus>;
  /** Resolves with the number of ready messages that were removed. */
  purge(): Promise<number>;
  delete(conditions: DeleteConditions): Promise<number>;
}

export type DeathReason = 'rejected' | 'expired' | 'maxlen' | 'delivery_limit';

export interface DeadMessage {
  readonly message: Message;
  readonly reason: DeathReason;
  /** Another home of its queue may have dead-lettered or delivered it too. */
  readonly isRepeat: boolean;
  readonly receipt: Receipt;
}

/** A state that this broker holds for another broker's barrier, such as a pause of its publishers. */
export interface BarrierHold {
  readonly ready: Promise<unknown>;
  /** Called once: when the barrier is released, its opener is lost, or its lease of ten seconds has run out. */
  release(): void;
}

export interface Barrier {
  /** Whether it asked no broker. */
  readonly isEmpty: boolean;
  /** Whether every broker that it would ask now has become ready, and still holds the barrier. */
  isComplete(): boolean;
  /** Calls back if a few seconds from now it would ask a further broker. News of a far publisher takes a while. */
  whenMissed(run: () => void): void;
  release(): void;
}

/** What a queue's home asks of the core, which knows what is inside a message and where exchanges lead. */
export interface QueueRules {
  /**
   * Republishes a dead message. The receipt must be settled even if the message goes nowhere, because its old queue
   * keeps it until then.
   */
  deadLetter(queue: QueueRecord, dead: DeadMessage): void;
  /** Compiles a consumer's selector. A selector that doesn't parse matches no message. */
  matcher(selector: string): (message: Message) => boolean;
  /** Whether a queue's messages go with it when it is deleted, even those that the deleter didn't know of. */
  isDisposable?(queueName: string): boolean;
  /** Loads the extension that runs at the home of a queue whose settings say `extended`. */
  extension?(record: QueueRecord): Promise<(queue: ExtendedQueue) => Extension>;
  /** Enters the state that a barrier with this body asks of every broker. */
  holdAtBarrier?(subject: Buffer): BarrierHold;
}

/** The federation as the core sees it. */
export interface Federation {
  /** Starts this broker's homes and standbys. Until then, calls to queues that are homed here wait. */
  start(rules: QueueRules): void;
  /** This broker's id and the id of its present start. They mark the exclusive queues that are declared here. */
  readonly self: { readonly broker: string; readonly boot: number };
  readonly catalog: Catalog;
  /** Returns this broker's proxy for the queue. That is a cheap look-up, and the proxy lasts as long as the queue. */
  queue(record: QueueRecord): Queue;
  /** Finds a queue, among the first `count`, whose unconfirmed publishes are over the hard limit. */
  overHardLimit(records: readonly QueueRecord[], count: number): QueueRecord | undefined;
  /** False for an exclusive queue whose broker is unreachable or has restarted. Its name may then be taken over. */
  isAlive(record: QueueRecord): boolean;
  /**
   * Opens a barrier on the near brokers in reach, including this one, or else on the far ones that may publish to a
   * queue. Resolves when they are ready, or after 5 s.
   */
  openBarrier(subject: Buffer, farPublishersTo?: QueueRecord): Promise<Barrier>;
  /** Deletes a queue without asking its home. It is for queues whose messages needn't outlive them. */
  discard(record: QueueRecord): void;
}
