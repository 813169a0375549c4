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
  /** False: it is gone. True: it is new, or its definition or placement changed. */
  readonly present: boolean;
}

/** Exchanges or queues, by name within a vhost. */
export interface Names<Item> {
  get(vhost: string, name: string): Item | undefined;
  all(): Iterable<Item>;
  readonly changed: Signal<Change<Item>>;
}

/**
 * The definitions that every broker has. A change shows here at once, and its signal fires before the call
 * returns; `flush` waits for the other brokers. Built-in exchanges aren't listed, but can be bound.
 */
export interface Catalog {
  readonly exchanges: Names<ExchangeRecord>;
  readonly queues: Names<QueueRecord>;
  /** The bindings whose two ends exist. A binding goes with either end, and `bindingChanged` says so. */
  bindings(): Iterable<BindingDefinition>;
  readonly bindingChanged: Signal<Change<BindingDefinition>>;

  /** The name must be free. This broker becomes its home. */
  declareExchange(definition: ExchangeDefinition): ExchangeRecord;
  declareQueue(definition: QueueDefinition): QueueRecord;
  /** `isAutoDelete`: it goes for want of bindings, so one that another broker has made meanwhile brings it back. */
  deleteExchange(exchange: ExchangeRecord, isAutoDelete?: boolean): void;
  /** Both do nothing if it is so already. An exchange that isn't listed is taken to be built in. */
  bind(binding: BindingDefinition): void;
  unbind(binding: BindingDefinition): void;

  /** Durable values that the catalog only carries, such as users, by section and name. The last write wins. */
  value(section: string, name: string): Buffer | undefined;
  values(section: string): [name: string, value: Buffer][];
  /** Undefined deletes. */
  setValue(section: string, name: string, value: Buffer | undefined): void;
  readonly valueChanged: Signal<{ readonly section: string; readonly name: string }>;

  /**
   * Resolves once this broker's changes so far are synced here and applied by every reachable broker, and
   * theirs are applied here; or after a bounded wait. So after a declare and a flush, the name's definition is
   * the one that won, and a name that is still unknown after a flush doesn't exist. Never rejects.
   */
  flush(): Promise<void>;
  /** Resolves once the catalog has been compared with another broker's, or at once if none is to be expected. */
  readonly caughtUp: Promise<void>;
}

/** Told once, for each queue that a publish went to. May be called from inside `publish`. */
export interface Receipt {
  /** True: stored as the queue promises. False: refused, with a `cause` if it would be refused every time. */
  settled(stored: boolean, cause?: string): void;
}

/** A message in a consumer's hand. It stays valid when the queue's home changes. Settle or requeue it once. */
export interface Delivery {
  readonly message: Message;
  readonly redelivered: boolean;
  /** How many earlier deliveries came back. */
  readonly returns: number;
  /** On this broker's clock, when the message reached its origin. Only for a consumer with a `Timing`. */
  readonly publishedAtMs?: number | undefined;
  /** The message is done with. */
  ack(): void;
  /** The consumer refuses it for good: it is dead-lettered. */
  reject(): void;
  /** It goes back to its place in the queue. Requeues of one turn take effect together. */
  requeue(): void;
  /** The same, without counting as a return: the consumer didn't try. */
  release(): void;
  /** The same, as if it had never left: no client saw it. */
  giveBack(): void;
  /** Lets go of `message`, which a client now has, so that it takes no memory while the client's answer is awaited. */
  forgetMessage?(): void;
}

/** The protocol's end of a consumer. */
export interface Sink {
  /**
   * How many more deliveries it takes now: 0 while its socket is full, `Infinity` without a limit. After this
   * has risen, call `Subscription.wake`.
   */
  credit(): number;
  /** Called only while there is credit. It may ack from inside the call. */
  deliver(delivery: Delivery): void;
  /** The queue was deleted. Not called after `cancel`. */
  cancelled(): void;
  /** The home settled so many messages for it by its `Timing`, and sent none of them. */
  skipped?(late: number, superseded: number): void;
}

/** What a consumer with a deadline asks of the home. */
export interface Timing {
  readonly deadlineMs: number;
  readonly late: 'deliver' | 'drop' | 'dead-letter';
  /** Unless 0: once in so many ms, it gets only the newest message of each routing key. */
  readonly samplePeriodMs: number;
}

export interface ConsumeOptions {
  readonly exclusive: boolean;
  /** Consumers of a lower priority get messages only while the higher ones have no credit. */
  readonly priority: number;
  /** It gets only the messages that `QueueRules.matcher` of this text takes. The others stay for other consumers. */
  readonly selector?: string | undefined;
  readonly timing?: Timing | undefined;
}

/** Delivers nothing until the first `wake`, so that the protocol can answer its client first. */
export interface Subscription {
  /** The sink's credit may have changed. Cheap enough to call after every ack. */
  wake(): void;
  /**
   * Resolves once the home has used the sink's credit or has no more messages, and all have been delivered.
   * With `once`, the home is asked only once, so it ends even if messages keep coming.
   */
  drain(once?: boolean): Promise<void>;
  /** No delivery follows this call. Those in hand stay there. Resolves once the home knows; never rejects. */
  cancel(): Promise<void>;
}

export interface QueueStatus {
  readonly ready: number;
  readonly unacknowledged: number;
  readonly consumers: number;
}

export type RefusalReason = 'deleted' | 'exclusive-consumer' | 'in-use' | 'not-empty' | 'unavailable';

/** Why a queue's home didn't do what was asked. `unavailable`: none answered within the bounded wait. */
export class QueueRefusal extends Error {
  override readonly name = 'QueueRefusal';

  constructor(readonly reason: RefusalReason) {
    super(`the queue refused: ${reason}`);
  }
}

/**
 * The way to a queue from this broker, wherever its home is now. Calls reach the home in order, wait through
 * a recovery, and reject with a `QueueRefusal`.
 */
export interface Queue {
  /**
   * Always takes the message. False: the publisher should stop until `whenRoom` calls back. With `isRepeat`, it is
   * delivered flagged as redelivered.
   */
  publish(message: Message, receipt: Receipt | undefined, isRepeat?: boolean): boolean;
  whenRoom(resume: () => void): void;
  consume(sink: Sink, options: ConsumeOptions): Promise<Subscription>;
  /** The next message and how many are ready after it, or undefined if there is none. */
  get(): Promise<{ readonly delivery: Delivery; readonly ready: number } | undefined>;
  /** Asks the queue's extension, which may take `waitMs` longer to answer than a home does. */
  consult(body: Buffer, waitMs: number): Promise<ExtensionAnswer>;
  status(): Promise<QueueStatus>;
  /** Resolves with the number of ready messages that were removed. */
  purge(): Promise<number>;
  delete(conditions: { readonly ifUnused: boolean; readonly ifEmpty: boolean }): Promise<number>;
}

export type DeathReason = 'rejected' | 'expired' | 'maxlen' | 'delivery_limit';

export interface DeadMessage {
  readonly message: Message;
  readonly reason: DeathReason;
  /** Another home of its queue may have dead-lettered or delivered it too. */
  readonly isRepeat: boolean;
  readonly receipt: Receipt;
}

/** A state that this broker holds for a summoner. */
export interface BarrierHold {
  readonly ready: Promise<unknown>;
  /** Called once: when it is dismissed, the summoner is lost, or ten seconds have passed. */
  leave(): void;
}

export interface Barrier {
  /** Whether every broker that is reachable now became ready, and none has left. */
  isWhole(): boolean;
  dismiss(): void;
}

/** What a queue's home asks of the core, which knows what is inside a message and where exchanges lead. */
export interface QueueRules {
  /**
   * Publishes a dead message onward. The receipt must be told in every case, also if the message goes nowhere,
   * and only then is it settled in its queue. The home bounds how many are on their way.
   */
  deadLetter(queue: QueueRecord, dead: DeadMessage): void;
  /** A text that doesn't parse takes no message. */
  matcher(selector: string): (message: Message) => boolean;
  /** Whether a queue's messages go with it when it is deleted, even those that the deleter didn't know of. */
  isDisposable?(queueName: string): boolean;
  /** Loads what runs at the home of each queue whose settings say `extended`. */
  extension?(record: QueueRecord): Promise<(queue: ExtendedQueue) => Extension>;
  /** This broker's answer to a `Federation.summon`. */
  attend?(summons: Buffer): BarrierHold;
}

/** What the broker's core stands on. */
export interface Federation {
  /** Until this is called, dead messages and consumers with a selector wait. */
  useRules(rules: QueueRules): void;
  /** This broker and this start of it: the owner of the exclusive queues that are declared here. */
  readonly self: { readonly broker: string; readonly boot: number };
  readonly catalog: Catalog;
  /** A map look-up. The object lasts as long as the queue. */
  queue(record: QueueRecord): Queue;
  /** One among the first `count` that is far past its window of unconfirmed publishes, and must be given no more. */
  flooded(records: readonly QueueRecord[], count: number): QueueRecord | undefined;
  /** False for an exclusive queue whose broker is unreachable or has restarted: its name may be taken over. */
  isAlive(record: QueueRecord): boolean;
  /** Has every reachable broker attend, this one too. Resolves once they are ready, or after a bounded wait. */
  summon(summons: Buffer): Promise<Barrier>;
  /** Removes an exclusive or retention queue, without asking its home. */
  discard(record: QueueRecord): void;
}
