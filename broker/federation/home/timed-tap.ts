import type { Timer } from '../../../runtime/index.ts';
import { IdSet } from '../../model/index.ts';
import type { Timing } from '../api.ts';
import type { ConsumerOptions } from '../flow/ops.ts';
import type { Turns } from '../turns.ts';
import type { Taken } from './backlog.ts';
import type { Contents } from './contents.ts';
import { type Outlet, Tap } from './taps.ts';

/** What a sampling consumer has waiting at most. Messages of further keys stay in the queue until the period ends. */
const MOST_KEYS = 4096;
const MOST_BYTES = 16 * 1024 * 1024;

interface Sample {
  readonly taken: Taken;
  readonly ageMs: number;
}

/**
 * A consumer with a deadline. Its deliveries carry their age. What it doesn't want, because it is late or because
 * a newer one has the same key, ends here and never takes the link.
 */
export class TimedTap extends Tap {
  private readonly samples = new Map<string, Sample>();
  private sampleBytes = 0;
  private readonly startMs: number;
  private timer: Timer | undefined;
  private late = new IdSet();
  private superseded = new IdSet();
  private untoldSuperseded = 0;
  private readonly disposeSoon: () => void;

  constructor(
    private readonly contents: Contents,
    private readonly turns: Turns,
    outlet: Outlet,
    options: ConsumerOptions,
    private readonly timing: Timing,
  ) {
    super(outlet, options);
    this.startMs = turns.now();
    this.disposeSoon = turns.batch(() => this.dispose());
  }

  protected override get hasRoom(): boolean {
    if (this.timing.samplePeriodMs === 0) return this.hasCredit;
    return this.samples.size < MOST_KEYS && this.sampleBytes < MOST_BYTES;
  }

  override deliver(taken: Taken): void {
    const { source, counter } = taken;
    const { ageMs } = this.contents.copy.stamped(source, counter);
    this.outlet.inHand.add(source, counter);
    if (this.timing.samplePeriodMs > 0) this.sample({ taken, ageMs });
    else this.pass({ taken, ageMs });
  }

  override close(): void {
    this.timer?.cancel();
    this.dispose();
    const unseen = new IdSet();
    for (const { taken } of this.samples.values()) unseen.add(taken.source, taken.counter);
    this.samples.clear();
    this.contents.requeue(this.outlet, unseen, 'unseen');
  }

  private pass({ taken, ageMs }: Sample): void {
    if (ageMs > this.timing.deadlineMs && this.timing.late !== 'deliver') {
      this.late.add(taken.source, taken.counter);
      return this.disposeSoon();
    }
    this.count(taken.message);
    this.outlet.flow.send({ type: 'timed', consumer: this.options.consumer, ageMs, ...taken });
  }

  /** A sample doesn't age while it waits for its period to end. */
  private sample(sample: Sample): void {
    const { routingKey, size } = sample.taken.message;
    const older = this.samples.get(routingKey)?.taken;
    this.samples.set(routingKey, sample);
    this.sampleBytes += size - (older?.message.size ?? 0);
    if (older !== undefined) {
      this.superseded.add(older.source, older.counter);
      this.untoldSuperseded++;
      this.disposeSoon();
    }
    this.awaitPeriodEnd();
  }

  private awaitPeriodEnd(): void {
    if (this.timer !== undefined) return;
    const { samplePeriodMs } = this.timing;
    // A timer can fire a moment early, and that moment is no period.
    const intoMs = ((this.turns.now() - this.startMs + 1) % samplePeriodMs) - 1;
    this.timer = this.turns.after(samplePeriodMs - intoMs, () => this.endPeriod());
  }

  private endPeriod(): void {
    const { dispatcher } = this.contents;
    this.timer = undefined;
    if (dispatcher.state === 'held') return;
    for (const [key, sample] of this.samples) {
      if (dispatcher.state === 'paused' || !this.hasCredit || this.outlet.flow.congested) break;
      this.samples.delete(key);
      this.sampleBytes -= sample.taken.message.size;
      // It may have been settled meanwhile, by another copy's word.
      if (this.outlet.inHand.has(sample.taken.source, sample.taken.counter)) this.pass(sample);
    }
    this.tell(0, this.untoldSuperseded);
    this.untoldSuperseded = 0;
    if (this.samples.size > 0) this.awaitPeriodEnd();
    dispatcher.taps.lineUp(this);
  }

  private dispose(): void {
    const { contents, late, superseded } = this;
    if (contents.dispatcher.state === 'held') return;
    this.late = new IdSet();
    this.superseded = new IdSet();
    contents.settle(superseded);
    this.tell(late.size, 0);
    if (this.timing.late === 'drop') contents.settle(late);
    else if (late.size > 0) contents.reject(this.outlet, late, () => {});
  }

  private tell(late: number, superseded: number): void {
    const { consumer } = this.options;
    if (late + superseded > 0) this.outlet.flow.send({ type: 'skipped', consumer, late, superseded });
  }
}
