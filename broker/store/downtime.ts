/**
 * Adds the time that the store was closed to the ages of its messages. Only the wall clock can tell that time, and on a
 * box without a battery it is wrong at the start, and may be set right later. Time that can't be told isn't counted,
 * since a message that expires early is lost. docs/internals/storage.md has the rules.
 *
 * The wall clock is noted as its *offset* from the store's uptime. While the store is open and the clock is right, the
 * offset stays the same, so nothing needs to be written. It has grown at the next start by the time in between.
 */
import { type Runtime, schema, Signal, type Timer } from '../../runtime/index.ts';
import { IdSet, idSetCodec } from '../model/index.ts';
import type { CopyParts } from './copy.ts';
import type { StoredMeta } from './meta.ts';

const KEY = 'clock';
/** A clock that shows a time before this has not been set. */
const EARLIEST_MS = Date.UTC(2025, 0, 1);
/** A clock that says that the store was closed for this long is more likely wrong than right. */
const LONGEST_MS = 365 * 24 * 3600 * 1000;
/** A smaller change of the offset is drift. A larger one means that the clock was set. */
const STEP_MS = 2000;
/** A clock that advanced this much really ran while the power was off. One restored from a file advances less. */
const PROOF_MS = 10 * 60_000;
const LOOK_MS = 1000;
const MOST_CORRECTIONS = 32;

const { float, list, optional, struct, text, uint } = schema;
const messagesCodec = list(struct({ key: text, ids: idSetCodec }));
const stateCodec = struct({
  /** Undefined while the clock has not been set. */
  offsetMs: optional(float),
  /** The messages that were held when the clock was last believed, and its offset then. They wait for it to be set. */
  waiting: optional(struct({ offsetMs: float, messages: messagesCodec })),
  /** Time that was added to some messages only. Their records before this place in the journal lack it. */
  corrections: list(struct({ addedMs: uint, segment: uint, offset: uint, messages: messagesCodec })),
});
type State = schema.ValueOf<typeof stateCodec>;
type Messages = schema.ValueOf<typeof messagesCodec>;
type Correction = State['corrections'][number];

/** The time that has passed uncounted between two offsets, or undefined if the clock was plainly wrong at either. */
function timeBetween(earlierMs: number | undefined, laterMs: number | undefined): number | undefined {
  if (earlierMs === undefined || laterMs === undefined) return undefined;
  const passedMs = Math.floor(laterMs - earlierMs);
  return passedMs > -STEP_MS && passedMs < LONGEST_MS ? Math.max(passedMs, 0) : undefined;
}

function isSame(aMs: number | undefined, bMs: number | undefined): boolean {
  return aMs === undefined || bMs === undefined ? aMs === bMs : Math.abs(aMs - bMs) < STEP_MS;
}

export class Downtime {
  /** The clock has been set, and the messages from before the start have become older. */
  readonly corrected = new Signal();
  private offsetMs: number | undefined;
  private waiting: State['waiting'];
  private corrections: Correction[] = [];
  /** The ids dropped since the last look at the clock, by the key of their copy. */
  private readonly dropped = new Map<string, IdSet>();
  private timer: Timer | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly parts: Pick<CopyParts, 'locator' | 'copies' | 'dropped'>,
    private readonly meta: StoredMeta,
    private readonly wallClock: (() => number) | undefined,
  ) {}

  /** To be called as soon as the store has been recovered. */
  start(): void {
    if (this.wallClock === undefined) return;
    const saved = this.meta.get(KEY);
    const state = saved && schema.decode(stateCodec, saved);
    this.offsetMs = state?.offsetMs;
    this.waiting = state?.waiting;
    for (const correction of state?.corrections ?? []) this.apply(correction);
    this.countSinceStop();
    this.save();
    this.parts.dropped.on(({ key, ids }) => {
      const known = this.dropped.get(key) ?? new IdSet();
      known.addAll(ids);
      this.dropped.set(key, known);
    });
    this.watch();
  }

  stop(): void {
    if (this.timer === undefined) return;
    this.timer.cancel();
    this.timer = undefined;
    this.look();
  }

  private countSinceStop(): void {
    const nowMs = this.readOffset();
    const hasLookedRight = this.hasLookedRight();
    // If the clock was set back a little, the offset that counts less is the safe one.
    const lastMs = hasLookedRight ? Math.max(this.offsetMs ?? 0, this.waiting?.offsetMs ?? 0) : this.offsetMs;
    const closedMs = timeBetween(lastMs, nowMs);
    this.offsetMs = nowMs;
    if (!hasLookedRight && this.correctWaiting()) return;
    if (closedMs === undefined) return this.distrust(lastMs, hasLookedRight);
    const { uptime } = this.parts.locator;
    uptime.resumeAt(uptime.now() + closedMs);
    this.offsetMs = lastMs;
    // The messages go on waiting, in case the clock has only been restored from a file.
    if (closedMs >= PROOF_MS) this.waiting = undefined;
    else if (!hasLookedRight) this.waiting = { offsetMs: lastMs as number, messages: this.held() };
  }

  /** Whether messages wait although the clock has been about where it should be. */
  private hasLookedRight(): boolean {
    const { waiting, offsetMs } = this;
    return (
      waiting !== undefined && offsetMs !== undefined && Math.abs(waiting.offsetMs - offsetMs) < PROOF_MS
    );
  }

  private watch(): void {
    this.timer = this.runtime.clock.after(LOOK_MS, () => {
      this.look();
      this.watch();
    });
  }

  private look(): void {
    this.excludeDropped();
    const lastMs = this.offsetMs;
    const nowMs = this.readOffset();
    if (isSame(lastMs, nowMs)) return;
    const hasLookedRight = this.hasLookedRight();
    this.offsetMs = nowMs;
    if (this.correctWaiting()) this.corrected.emit();
    else if (timeBetween(lastMs, nowMs) === undefined) this.distrust(lastMs, hasLookedRight);
    this.save();
  }

  /** The clock doesn't fit its last offset, so the held messages wait for it to be set, unless some already do. */
  private distrust(lastMs: number | undefined, replacesWaiting: boolean): void {
    if (lastMs === undefined) return;
    if (this.waiting === undefined || replacesWaiting)
      this.waiting = { offsetMs: lastMs, messages: this.held() };
    this.runtime.log.warn(
      {},
      "the clock looks wrong: until it is set, time that this broker was off doesn't count towards TTLs",
    );
  }

  /** Returns whether the clock now fits the offset that the messages wait for. */
  private correctWaiting(): boolean {
    const addedMs = timeBetween(this.waiting?.offsetMs, this.offsetMs);
    if (this.waiting === undefined || addedMs === undefined) return false;
    const { head, headBytes } = this.parts.locator.journal;
    this.apply({ addedMs, segment: head.number, offset: headBytes, messages: this.waiting.messages });
    this.waiting = undefined;
    return true;
  }

  /** A correction is kept for as long as it applies to some message. */
  private apply(correction: Correction): void {
    const messages = correction.messages.flatMap(({ key, ids }) => {
      const aged = this.parts.copies.get(key)?.age(ids, correction.addedMs, correction);
      return aged !== undefined && aged.size > 0 ? [{ key, ids: aged }] : [];
    });
    if (messages.length > 0)
      this.corrections = [...this.corrections, { ...correction, messages }].slice(-MOST_CORRECTIONS);
  }

  /** Takes dropped messages off the waiting list. If they come back from another broker, their age is right already. */
  private excludeDropped(): void {
    const { waiting, dropped } = this;
    if (waiting !== undefined && dropped.size > 0) {
      const messages = waiting.messages.map(({ key, ids }) => ({
        key,
        ids: ids.without(dropped.get(key) ?? new IdSet()),
      }));
      this.waiting = { ...waiting, messages };
      this.save();
    }
    dropped.clear();
  }

  private held(): Messages {
    const all = Array.from(this.parts.copies, ([key, copy]) => ({ key, ids: copy.persistentIds() }));
    return all.filter(({ ids }) => ids.size > 0);
  }

  private readOffset(): number | undefined {
    const wallMs = this.wallClock?.() ?? 0;
    return wallMs < EARLIEST_MS ? undefined : wallMs - this.parts.locator.uptime.exactly();
  }

  private save(): void {
    const { offsetMs, waiting, corrections } = this;
    this.meta.put(KEY, schema.encode(stateCodec, { offsetMs, waiting, corrections }));
  }
}
