import type { Timer } from '../../../runtime/index.ts';
import { IdSet } from '../../model/index.ts';
import type { Stamped } from '../../store/index.ts';
import type { Timing } from '../api.ts';
import type { ConsumerOptions } from '../flow/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Taken } from './backlog.ts';
import type { QueueState } from './queue-state.ts';
import { isEarlier } from './priorities.ts';
import { type DeliveryTarget, Subscriber } from './subscribers.ts';

/** The most that a sampling consumer holds. Messages with further keys stay in the queue until the period ends. */
const MOST_KEYS = 4096;
const MOST_BYTES = 16 * 1024 * 1024;

interface Sample {
  readonly taken: Taken;
  /** The message's stamp and age at the moment when it was sampled. */
  readonly stamped: Stamped;
  /** The end of the period in which it was sampled. Its age counts on only from then. */
  readonly dueMs: number;
}

/**
 * A consumer with a deadline, at the home. Its deliveries carry their age. Messages that are too late, or superseded by
 * a newer one with the same key, are dropped here, so they never use up the link.
 */
export class DeadlineSubscriber extends Subscriber {
  private readonly samples = new Map<string, Sample>();
  private sampleBytes = 0;
  private readonly startMs: number;
  private timer: Timer | undefined;
  private periodEndsMs = 0;
  private late = new IdSet();
  private superseded = new IdSet();
  private untoldSuperseded = 0;
  private readonly disposeSoon: () => void;

  constructor(
    private readonly state: QueueState,
    private readonly scheduler: TaskScheduler,
    target: DeliveryTarget,
    options: ConsumerOptions,
    private readonly timing: Timing,
  ) {
    super(target, options);
    this.startMs = scheduler.now();
    this.disposeSoon = scheduler.batch(() => this.dispose());
  }

  protected override get hasRoom(): boolean {
    if (this.timing.samplePeriodMs === 0) return this.hasCredit;
    return this.samples.size < MOST_KEYS && this.sampleBytes < MOST_BYTES;
  }

  override deliver(taken: Taken): void {
    const { source, counter } = taken;
    const stamped = this.state.copy.stamped(source, counter);
    this.target.unacked.add(source, counter);
    if (this.timing.samplePeriodMs > 0) this.sample(taken, stamped);
    else this.pass(taken, stamped.ageMs);
  }

  override close(): void {
    this.timer?.cancel();
    this.dispose();
    const unseen = new IdSet();
    for (const { taken } of this.samples.values()) unseen.add(taken.source, taken.counter);
    this.samples.clear();
    this.state.requeue(this.target, unseen, 'unseen');
  }

  private pass(taken: Taken, ageMs: number): void {
    if (ageMs > this.timing.deadlineMs && this.timing.late !== 'deliver') {
      this.late.add(taken.source, taken.counter);
      return this.disposeSoon();
    }
    this.count(taken.message);
    this.target.flow.send({ type: 'timed', consumer: this.options.consumer, ageMs, ...taken });
  }

  /** Keeps the newest message of each key. An older one can come later, if it was requeued or has a low priority. */
  private sample(taken: Taken, stamped: Stamped): void {
    const { routingKey, size } = taken.message;
    const known = this.samples.get(routingKey);
    if (known !== undefined && isEarlier(stamped, known.stamped)) return this.supersede(taken);
    if (known !== undefined) this.supersede(known.taken);
    this.awaitPeriodEnd();
    this.samples.set(routingKey, { taken, stamped, dueMs: this.periodEndsMs });
    this.sampleBytes += size - (known?.taken.message.size ?? 0);
  }

  private supersede({ source, counter }: Taken): void {
    this.superseded.add(source, counter);
    this.untoldSuperseded++;
    this.disposeSoon();
  }

  private awaitPeriodEnd(): void {
    if (this.timer !== undefined) return;
    const { samplePeriodMs } = this.timing;
    // A timer can fire a millisecond early. Allow for that, or the remainder would count as a period of its own.
    const intoMs = ((this.scheduler.now() - this.startMs + 1) % samplePeriodMs) - 1;
    this.periodEndsMs = this.scheduler.now() + samplePeriodMs - intoMs;
    this.timer = this.scheduler.after(samplePeriodMs - intoMs, () => this.endPeriod());
  }

  private endPeriod(): void {
    const { dispatcher } = this.state;
    this.timer = undefined;
    if (dispatcher.mode === 'held') return;
    for (const [key, { taken, stamped, dueMs }] of this.samples) {
      if (dispatcher.mode === 'paused' || !this.hasCredit || this.target.flow.congested) break;
      this.samples.delete(key);
      this.sampleBytes -= taken.message.size;
      const overdueMs = Math.max(0, Math.floor(this.scheduler.now() - dueMs));
      // Skip a message that has been settled meanwhile, as after a merge with another copy.
      if (this.target.unacked.has(taken.source, taken.counter)) this.pass(taken, stamped.ageMs + overdueMs);
    }
    this.tell(0, this.untoldSuperseded);
    this.untoldSuperseded = 0;
    if (this.samples.size > 0) this.awaitPeriodEnd();
    dispatcher.subscribers.enqueue(this);
  }

  private dispose(): void {
    const { state, late, superseded } = this;
    if (state.dispatcher.mode === 'held') return;
    this.late = new IdSet();
    this.superseded = new IdSet();
    state.settle(superseded);
    this.tell(late.size, 0);
    if (this.timing.late === 'drop') state.settle(late);
    else if (late.size > 0) state.reject(this.target, late, () => {});
  }

  private tell(late: number, superseded: number): void {
    const { consumer } = this.options;
    if (late + superseded > 0) this.target.flow.send({ type: 'skipped', consumer, late, superseded });
  }
}
