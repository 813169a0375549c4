/** How a queue gets more to do than to dispatch: code that runs at its home, and that any door can consult. */
import type { Timer } from '../../runtime/index.ts';
import type { Message, ReadonlyIdSet } from '../model/index.ts';
import type { Copy } from '../store/index.ts';
import type { QueueSettings } from './definitions.ts';

/** No door draws a source below this, so an extension can tell messages of its own by their ids. */
export const RESERVED_SOURCES = 2 ** 40;

/** One broker's door, for as long as it is attached. */
export interface Asker {
  readonly inHand: ReadonlyIdSet;
}

export interface Question {
  readonly asker: Asker;
  readonly body: Buffer;
  /** Call it once. The `lent` ids must be ready. They go into the door's hand, as deliveries do. */
  answer(body: Buffer, lent?: ReadonlyIdSet): void;
}

/** A queue at its home, as its extension sees it. */
export interface ExtendedQueue {
  readonly name: string;
  readonly copy: Pick<Copy, 'held' | 'settled' | 'stamped' | 'ttlMs' | 'peek' | 'load'>;
  readonly ready: ReadonlyIdSet;
  /** What this broker held or had settled when it became the home. */
  readonly inherited: ReadonlyIdSet;
  readonly settings: QueueSettings;
  /** Whether its partition policy holds deliveries back just now. */
  readonly isPaused: boolean;
  /** The ids whose messages are on their way from another copy. */
  expected(): ReadonlyIdSet;
  /** Takes ids out of the ready ones, without settling them. */
  withdraw(ids: ReadonlyIdSet): void;
  /** As a publish does. An id that is held or settled already stays as it is. */
  add(source: number, counter: number, message: Message): void;
  /** The same for a message that `Extension.admit` keeps from becoming ready. */
  keep(source: number, counter: number, message: Message): void;
  settle(ids: ReadonlyIdSet): void;
  /** Lets a ready message die if it has outlived its TTL, wherever it stands in the queue. */
  expire(source: number, counter: number): void;
  /** Calls back once every change so far is synced on all holders. Never, if this home ends first. */
  whenStored(done: () => void): void;
  whenDiskHasRoom(resume: () => void): void;
  now(): number;
  after(delayMs: number, task: () => void): Timer;
  /** Runs the task once sockets and links have had their turn. */
  nextTurn(task: () => void): void;
}

/** One is made for each home of the queue. What it needs to outlive that home, it keeps in the queue. */
export interface Extension {
  /** The home knows what the queue holds. It dispatches and answers nothing until `opened` is called. */
  start(opened: () => void): void;
  /** Those of these ids that may become ready. */
  admit(ids: ReadonlyIdSet): ReadonlyIdSet;
  /** The ids have become ready, or their messages have come. Nothing may be changed from inside this call. */
  enter(ids: ReadonlyIdSet): void;
  /** They aren't ready any more: delivered, dying or settled. Nothing may be changed from inside this call. */
  leave(ids: ReadonlyIdSet): void;
  /** A door asks each open question again of the next home, or of this one when it attaches anew. */
  consult(question: Question): void;
  /** The door is gone. What it had in hand becomes ready. */
  left(asker: Asker): void;
  /** The settings or reachability may have changed. */
  update(): void;
  stop(): void;
}

/** What an extension answered. */
export interface ExtensionAnswer {
  readonly body: Buffer;
  /** In this broker's hand, through any change of the home, until one of the two methods is called. */
  readonly lent: ReadonlyIdSet;
  ack(): void;
  release(): void;
}
