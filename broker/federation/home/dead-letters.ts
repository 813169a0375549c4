import { Deque } from '../../../runtime/index.ts';
import { IdSet, type Message, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { DeathReason } from '../api.ts';
import type { Needs } from '../parts.ts';
import type { QueueRecord } from '../definitions.ts';
import { walk } from '../holder/index.ts';

type Parts = Needs<'catalog' | 'rules' | 'settingsOf' | 'scheduler' | 'windowShare'>;

/** The most bytes of dead letters that may be unconfirmed. The rest wait in this queue's copy. */
const WINDOW_BYTES = 4 * 1024 * 1024;
/** The same limit for refused publishes. They aren't stored, so beyond it they are refused without a dead letter. */
const REFUSED_BYTES = 32 * 1024 * 1024;
const OVERHEAD_BYTES = 1024;
/** Beyond this many batches, new deaths join the last one. That bounds memory, and loses order across publishers. */
const ORDERED_BATCHES = 1024;
/** If no dead letter has been confirmed for this long, they count as stuck, and a purge removes those that wait. */
const STUCK_MS = 5000;

interface Batch {
  readonly reason: DeathReason;
  /** The ids that haven't been sent. */
  readonly ids: IdSet;
  readonly done: (() => void) | undefined;
  unconfirmed: number;
}

/**
 * Sends a queue's dead messages to the core for republishing. Each stays in the queue's copies until its next queues
 * have confirmed it, so a crash in between loses nothing.
 */
export class PendingDeadLetters {
  /** The ids that may have been dead-lettered, or acknowledged to another home. Their dead letters are flagged as repeats. */
  readonly maybeRepeated: IdSet;
  private readonly unsent = new Deque<Batch>();
  private confirmed = new IdSet();
  private finished: (() => void)[] = [];
  private bytes = 0;
  private refusedBytes = 0;
  private lastProgressMs = 0;
  private loading = false;
  private stopped = false;
  readonly wake: () => void;

  constructor(
    private readonly parts: Parts,
    private readonly record: QueueRecord,
    private readonly copy: Copy,
    private readonly settle: (ids: ReadonlyIdSet) => void,
  ) {
    this.maybeRepeated = copy.held.clone();
    this.wake = parts.scheduler.batch(() => this.run());
  }

  /** Queues these ids for dead-lettering. `done` is called when all of them have been settled. */
  add(ids: ReadonlyIdSet, reason: DeathReason, done?: () => void): void {
    const last = this.unsent.at(this.unsent.length - 1);
    const mayMerge = done === undefined && last?.reason === reason && last.done === undefined;
    // A batch is sent in the order of its ids. With priorities or several sources, that isn't the order of deaths.
    const keepsOrder =
      this.copy.topPriority === 0 &&
      Array.from(ids.sources.keys()).every((source) => last?.ids.sources.has(source));
    if (mayMerge && (keepsOrder || this.unsent.length >= ORDERED_BATCHES)) last.ids.addAll(ids);
    else this.unsent.push({ reason, ids: ids.clone(), done, unconfirmed: 1 });
    this.wake();
  }

  /** Dead-letters a refused publish, which no copy holds. */
  forward(message: Message): void {
    const { rules } = this.parts;
    if (!this.isWanted || this.refusedBytes >= REFUSED_BYTES) return;
    const bytes = message.size + OVERHEAD_BYTES;
    this.refusedBytes += bytes;
    const settled = (): void => void (this.refusedBytes -= bytes);
    rules.deadLetter(this.queue, { message, reason: 'maxlen', isRepeat: false, receipt: { settled } });
  }

  /** Lets a purge free the disk of dead messages that no queue takes, as it does in RabbitMQ's quorum queues. */
  dropIfStuck(): void {
    if (this.bytes === 0 || this.parts.scheduler.now() < this.lastProgressMs + STUCK_MS) return;
    for (let batch = this.unsent.shift(); batch !== undefined; batch = this.unsent.shift()) {
      this.confirmed.addAll(batch.ids);
      this.countDown(batch);
    }
    this.run();
  }

  stop(): void {
    this.stopped = true;
  }

  /** What dies in an outbox is dead-lettered as if it had died in its queue. */
  private get queue(): QueueRecord {
    const { target } = this.record.definition;
    return (target !== undefined && this.parts.catalog.queues.find(target)) || this.record;
  }

  private get isWanted(): boolean {
    return this.parts.settingsOf(this.record.definition).deadLetters === true;
  }

  private run(): void {
    if (this.stopped) return;
    for (let batch = this.unsent.at(0); batch !== undefined && this.send(batch); batch = this.unsent.at(0)) {
      this.unsent.shift();
      this.countDown(batch);
    }
    const { confirmed } = this;
    this.confirmed = new IdSet();
    this.settle(confirmed);
    for (const done of this.finished.splice(0)) done();
  }

  /** Sends as much of the batch as the window allows, and returns whether that was all of it. */
  private send(batch: Batch): boolean {
    if (!this.isWanted) {
      this.confirmed.addAll(batch.ids);
      return true;
    }
    const { rules } = this.parts;
    const windowBytes = WINDOW_BYTES * this.parts.windowShare;
    if (this.loading || this.bytes >= windowBytes) return false;
    const publish = (source: number, counter: number, message: Message): boolean => {
      const bytes = message.size + OVERHEAD_BYTES;
      const settled = (): void => {
        this.bytes -= bytes;
        this.lastProgressMs = this.parts.scheduler.roughlyNow();
        this.confirmed.add(source, counter);
        this.countDown(batch);
        this.wake();
      };
      if (this.bytes === 0) this.lastProgressMs = this.parts.scheduler.roughlyNow();
      this.bytes += bytes;
      batch.unconfirmed++;
      const isRepeat = this.maybeRepeated.has(source, counter);
      // A proxy that attaches again repeats its open rejects.
      this.maybeRepeated.add(source, counter);
      rules.deadLetter(this.queue, { message, reason: batch.reason, isRepeat, receipt: { settled } });
      return this.bytes < windowBytes;
    };
    const outcome = walk(this.copy, batch.ids, publish, () => {
      this.loading = false;
      this.run();
    });
    this.loading = outcome === 'loading';
    return outcome === 'finished';
  }

  private countDown(batch: Batch): void {
    if (--batch.unconfirmed === 0 && batch.done !== undefined) this.finished.push(batch.done);
  }
}
