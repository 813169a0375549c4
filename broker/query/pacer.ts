import { type Clock, Deque, Slices, type Timer } from '../../runtime/index.ts';
import type { Message } from '../model/index.ts';
import { Reading } from './reading.ts';

/** The matching work of one turn, which takes a few milliseconds. `Slices` shortens it while a deadline is at stake. */
const SLICE_STEPS = 200_000;
/** A parsed body takes many times its size, so only this many suspended readings keep theirs. */
const MAX_PARSED = 4;
/** How long a resumed reading waits for its publisher to try again. The publisher may have disconnected. */
const RESUME_TIMEOUT_MS = 1000;

interface Suspended {
  readonly reading: Reading;
  readonly resume: () => void;
}

/**
 * Keeps the matching of message content from stalling the event loop. Each turn has one slice of work for ordinary
 * messages, and one for a message that needs several. A publish that gets no share waits, and is tried again.
 */
export class QueryPacer {
  private slice = SLICE_STEPS;
  private left = SLICE_STEPS;
  private readonly waiting = new Deque<() => void>();
  private readonly suspended: Suspended[] = [];
  /** The reading that has this turn's second slice. */
  private resumed: Reading | undefined;
  private resumeTimer: Timer | undefined;
  private scheduled = false;

  constructor(private readonly clock: Clock) {}

  /** Starts a message's reading, or continues it if it was suspended. After a promise, call it again. */
  begin(message: Message): Reading | Promise<void> {
    this.schedule();
    if (this.resumed?.isOf(message)) return this.resumed;
    return this.left > 0 ? new Reading(message) : new Promise((resume) => this.waiting.push(resume));
  }

  /** Call it before each expression. A promise means that the reading has used its slice and has been suspended. */
  interrupt(reading: Reading): Promise<void> | undefined {
    if (reading.spent < this.slice) return undefined;
    return new Promise((resume) => {
      if (reading === this.resumed) this.suspended.unshift({ reading, resume });
      else if (this.suspended.push({ reading, resume }) > MAX_PARSED) reading.shed();
    });
  }

  end(reading: Reading): void {
    if (reading === this.resumed) this.setResumed(undefined);
    else this.left -= reading.spent;
  }

  private setResumed(reading: Reading | undefined): void {
    this.resumeTimer?.cancel();
    this.resumed = reading;
    if (reading === undefined) return;
    reading.spent = 0;
    this.resumeTimer = this.clock.after(RESUME_TIMEOUT_MS, () => this.setResumed(undefined));
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.clock.defer(() => this.nextTurn());
  }

  private nextTurn(): void {
    this.scheduled = false;
    this.slice = Slices.of(this.clock).size(SLICE_STEPS);
    this.left = this.slice;
    const next = this.suspended.shift();
    if (next !== undefined) this.setResumed(next.reading);
    next?.resume();
    this.waiting.shift()?.();
    if (next !== undefined || this.waiting.length > 0) this.schedule();
  }
}

const pacers = new WeakMap<Clock, QueryPacer>();

/** Returns the pacer of an event loop. Each broker has one clock, so the clock identifies the loop. */
export function pacerFor(clock: Clock): QueryPacer {
  const pacer = pacers.get(clock) ?? new QueryPacer(clock);
  pacers.set(clock, pacer);
  return pacer;
}
