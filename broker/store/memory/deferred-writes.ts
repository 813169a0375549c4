import { Deque, Signal } from '../../../runtime/index.ts';
import type { Message } from '../../model/index.ts';
import { uncache } from './cache.ts';
import { REFERENCE_BYTES } from '../log/index.ts';
import type { MessageLocator } from './message-locator.ts';
import { type Account, MessagesInMemory, rowOf } from './slots.ts';

/** The most that other copies put in front of an urgent record, but for one message. An SD card writes it in 25 ms. */
const SLICE_BYTES = 256 * 1024;

/** A message that is held, and in memory, but not yet in the journal. */
class DeferredMessage implements Account {
  constructor(
    readonly slot: number,
    /** Undefined once it has been settled or dropped. */
    public message: Message | undefined,
    readonly bytes: number,
  ) {}

  release(): void {
    this.message = undefined;
  }
}

/**
 * Lets urgent copies (`Store.expedite`) overtake the others. While any copy is urgent, the others' messages enter the
 * journal a slice at a time, and the rest wait here. Other records may overtake them safely, since a message is written
 * in the state that it has when its turn comes, or not at all.
 */
export class DeferredWrites {
  /** The size of the messages that wait here. */
  bytes = 0;
  /** Less waits here than before. */
  readonly shrank = new Signal();
  private readonly urgent = new Map<string, number>();
  /** The waiting messages, and among them the `afterSync` callbacks that must follow them. */
  private readonly line = new Deque<DeferredMessage | (() => void)>();
  private feeding = false;
  private latest: Message | undefined;

  constructor(private readonly locator: MessageLocator) {}

  isUrgent(key: string): boolean {
    return this.urgent.size > 0 && this.urgent.has(key);
  }

  expedite(key: string): () => void {
    // Its earlier messages and waiters must not be overtaken by its later ones.
    if (!this.urgent.has(key)) this.flush();
    this.urgent.set(key, (this.urgent.get(key) ?? 0) + 1);
    let ended = false;
    return () => {
      if (ended) return;
      ended = true;
      const left = (this.urgent.get(key) as number) - 1;
      if (left > 0) this.urgent.set(key, left);
      else this.urgent.delete(key);
      if (this.urgent.size === 0) this.flush();
    };
  }

  /** Whether the next persistent message of this copy has to `wait`. */
  holdsBack(key: string): boolean {
    if (this.urgent.size === 0 || this.urgent.has(key)) return false;
    return this.line.length > 0 || this.locator.journal.unwrittenBytes >= SLICE_BYTES;
  }

  wait(slot: number, message: Message): void {
    const waiting = new DeferredMessage(
      slot,
      message,
      REFERENCE_BYTES + (message === this.latest ? 0 : message.size),
    );
    this.latest = message;
    (this.locator.slots.slab(slot).inMemory ??= new MessagesInMemory()).enter(rowOf(slot), message, waiting);
    this.line.push(waiting);
    this.bytes += waiting.bytes;
    this.feedLater();
  }

  afterSync(done: () => void, key: string | undefined): void {
    if (this.line.length === 0 || (key !== undefined && this.urgent.has(key)))
      this.locator.journal.afterCommit(done);
    else this.line.push(done);
  }

  flush(): void {
    this.feed(Infinity);
  }

  private feedLater(): void {
    if (this.feeding) return;
    this.feeding = true;
    this.locator.journal.afterCommit(() => {
      this.feeding = false;
      this.feed(SLICE_BYTES);
      if (this.line.length > 0) this.feedLater();
      this.shrank.emit();
    });
  }

  private feed(budgetBytes: number): void {
    const { line, locator } = this;
    let left = budgetBytes;
    for (let next = line.at(0); next !== undefined; next = line.at(0)) {
      if (typeof next === 'function') locator.journal.afterCommit(next);
      else {
        const { slot, message, bytes } = next;
        if (left <= 0) return;
        this.bytes -= bytes;
        if (message !== undefined) {
          left -= bytes;
          uncache(locator.slots.slab(slot), rowOf(slot));
          locator.write(slot, message, locator.uptime.now());
          locator.backlogCache.admit(slot, message);
        }
      }
      line.shift();
    }
    this.latest = undefined;
  }
}
