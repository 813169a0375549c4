/**
 * An extension is code that a feature runs at a queue's home, and that any broker can call through its proxy. It keeps
 * its state in the queue's messages, so that state is copied, recovered and merged like any queue's.
 */
import type { Timer } from '../../runtime/index.ts';
import type { Message, ReadonlyIdSet } from '../model/index.ts';
import type { Copy } from '../store/index.ts';
import type { QueueSettings } from './definitions.ts';

/** Proxies draw their sources from this number up, so an extension can use lower ones for messages of its own. */
export const RESERVED_SOURCES = 2 ** 40;

/** One broker's proxy, for as long as it stays attached to this home. */
export interface ExtensionCaller {
  readonly unacked: ReadonlyIdSet;
}

export interface ExtensionCall {
  readonly caller: ExtensionCaller;
  readonly body: Buffer;
  /** Answers the call, once. The `lent` ids must be ready, and become the caller's unacknowledged messages. */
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
  /** Whether deliveries are held back, because this broker is on a side without a majority. */
  readonly isPaused: boolean;
  /** The ids whose messages are still being fetched from another broker's copy. */
  expected(): ReadonlyIdSet;
  /** Takes ids out of the ready ones, without settling them. */
  withdraw(ids: ReadonlyIdSet): void;
  /** Adds a message as a publish would. An id that is already held or settled stays as it is. */
  add(source: number, counter: number, message: Message): void;
  /** Like `add`, for a message that `Extension.admit` keeps from becoming ready. */
  keep(source: number, counter: number, message: Message): void;
  settle(ids: ReadonlyIdSet): void;
  /** Expires a ready message if it has outlived its TTL, even if it isn't at the head of the queue. */
  expire(source: number, counter: number): void;
  /** Calls back once every change so far is synced on all holders. It never does if this home ends first. */
  whenStored(done: () => void): void;
  whenDiskHasRoom(resume: () => void): void;
  now(): number;
  after(delayMs: number, task: () => void): Timer;
  /** Runs the task once sockets and links have had their turn. */
  nextTurn(task: () => void): void;
}

/** Each home of the queue creates a new extension, which rebuilds its state from the queue's messages. */
export interface Extension {
  /** Called once the home knows what the queue holds. Nothing is delivered or answered until `opened` is called. */
  start(opened: () => void): void;
  /** Returns those of the ids that may become ready. The others stay hidden from consumers. */
  admit(ids: ReadonlyIdSet): ReadonlyIdSet;
  /** The ids have become ready, or their messages have been fetched. It must not change the queue. */
  enter(ids: ReadonlyIdSet): void;
  /** The ids are no longer ready, as they are delivered, dying or settled. It must not change the queue. */
  leave(ids: ReadonlyIdSet): void;
  /** Handles a call. A proxy repeats its unanswered calls whenever it attaches to a home, so one may come twice. */
  onCall(call: ExtensionCall): void;
  /** A caller's proxy has detached. Its unacknowledged messages become ready again. */
  left(caller: ExtensionCaller): void;
  /** Called when the settings or the reachable brokers may have changed. */
  update(): void;
  stop(): void;
}

/** An extension's answer, on the calling broker. */
export interface ExtensionAnswer {
  readonly body: Buffer;
  /** These ids stay unacknowledged, through any change of the home, until `ack` or `release` is called. */
  readonly lent: ReadonlyIdSet;
  ack(): void;
  release(): void;
}
