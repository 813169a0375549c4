/** The interfaces through which the federation uses the store: `Store`, `Copy` and `Meta`. */
import type { Signal } from '../../runtime/index.ts';
import type { Message, Placement, ReadonlyIdSet } from '../model/index.ts';

/** What a copy knows of a message besides its bytes. */
export interface Stamped {
  /** The stamp is (epoch, sequence): the epoch of the home that accepted it, and its place in that home's order. */
  readonly epoch: number;
  readonly sequence: number;
  /** Whole milliseconds since it was published. Time spent powered off counts as far as the wall clock can tell it. */
  readonly ageMs: number;
  /** How many of its deliveries came back. */
  readonly returns: number;
}

/**
 * This broker's copy of one queue: a mergeable set of messages. Every change shows at once, and is on disk
 * once a later `Store.afterSync` calls back. Only the persistent messages of a durable copy outlive a restart.
 * Methods that ask about one id need it to be held.
 */
export interface Copy {
  readonly key: string;
  readonly durable: boolean;
  /** The highest placement that it was held under. */
  readonly record: Placement | undefined;
  /** The ids whose messages are here. None of them is settled. */
  readonly held: ReadonlyIdSet;
  readonly settled: ReadonlyIdSet;
  /** The sum of the held messages' sizes. */
  readonly bytes: number;
  /** Higher than the sequence of every held message. */
  readonly nextSequence: number;
  /** No held message has a higher priority. */
  readonly topPriority: number;

  /** Raises the record, if this placement is higher. */
  hold(placement: Placement): void;
  /**
   * Returns whether the id is new. A settled id stays settled. For a held one, the lower stamp and the
   * higher count of returns are kept. A `Message` object that is added to several copies is written once.
   */
  add(source: number, counter: number, stamped: Stamped, message: Message): boolean;
  /** Settles ids for good, whether or not they are held. */
  settle(ids: ReadonlyIdSet): void;
  /** Lets go of messages without settling them: other brokers have them. */
  drop(ids: ReadonlyIdSet): void;
  /** Forgets that a source's ids were settled. At worst this costs duplicates. */
  forgetSettled(source: number): void;
  /** Raises a held message's count of returns to at least this. */
  raiseReturns(source: number, counter: number, returns: number): void;
  /** Removes the copy and all that it holds. It can't be used afterwards. */
  destroy(): void;

  /** The held ids that outlive a restart, as a new set. */
  persistentIds(): ReadonlyIdSet;
  stamped(source: number, counter: number): Stamped;
  priority(source: number, counter: number): number;
  bodyBytes(source: number, counter: number): number;
  /** The message's own TTL, or `NO_TTL`. */
  ttlMs(source: number, counter: number): number;
  /** The message, if it is in memory. Otherwise `load` it. */
  peek(source: number, counter: number): Message | undefined;
  /**
   * Reads a message from disk, and reads ahead those that follow it from the same source. `done` is called
   * in a later turn, and during that call `peek` has the message if it is still held. A message that can't
   * be read back is reported in the log and dropped.
   */
  load(source: number, counter: number, done: () => void): void;
}

/** The store puts a named value of this key when it may have lost others. It stays until its user deletes it. */
export const LOSS_KEY = 'loss';

/** Small named values that outlive a restart: the catalog and the list of members. */
export interface Meta {
  get(key: string): Buffer | undefined;
  /** The entries whose keys start with `prefix`. */
  entries(prefix: string): [key: string, value: Buffer][];
  put(key: string, value: Buffer): void;
  /** Like `put`, and starts a sync at once. */
  putNow(key: string, value: Buffer): void;
  delete(key: string): void;
}

/**
 * A broker's disk. After a crash it shows its changes up to some point, which is past every finished sync. While
 * a copy is urgent, the messages of other copies may end at an earlier point, which is past their syncs too.
 */
export interface Store {
  readonly copies: ReadonlyMap<string, Copy>;
  /** The sum of their `bytes`. */
  readonly heldBytes: number;
  /** Whether messages have just joined a backlog on disk, or been read back from one. */
  readonly hasBusyBacklog: boolean;
  /** The key must be free. */
  createCopy(key: string, durable: boolean): Copy;
  readonly meta: Meta;
  /**
   * Calls back, in order and never from inside this call, once every change so far is synced. Changes that
   * nobody waits for are synced within a second. An idle store writes nothing. With the `key` of a copy, only
   * that copy's changes and the named values need to be synced, and the order holds among calls with that key.
   */
  afterSync(done: () => void, key?: string): void;
  /**
   * Makes the copy with this key urgent, whether or not it exists yet, until the returned function is called.
   * Its changes then overtake the messages of copies that aren't urgent, of which a commit takes only 256 KiB
   * and one message. Calls for one key are counted.
   */
  expedite(key: string): () => void;
  isUrgent(key: string): boolean;
  /** More is waiting for the disk than the store's bound allows: add nothing that can wait for `relieved`. */
  readonly congested: boolean;
  readonly relieved: Signal;
  /** A write waits for space on the disk, and the store is `congested`. Reads and settles go on, and make room. */
  readonly full: boolean;
  readonly fullChanged: Signal;
  /** During a disk alarm, the store also frees space that otherwise isn't worth a checkpoint. */
  setShortOfDisk(isShort: boolean): void;
  /** The copy with this key has dropped messages that its disk had damaged. Another holder may have them. */
  readonly damaged: Signal<string>;
  /** Messages have aged at once, because the wall clock was set and showed how long the store had been closed. */
  readonly aged: Signal;
  /** A write or a sync failed, other than for want of space. The store calls no `afterSync` back from then on. */
  readonly failed: Signal<Error>;
  /** For a broker that is short of memory: lets go of the cached messages. Those that are on no disk spill. */
  emptyCaches(): void;
  close(): Promise<void>;
}
