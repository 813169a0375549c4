/**
 * Turns counters that never fall into the bytes of the current day or month, by noting where each stood when the
 * period began. The wall clock may jump, so a period that was left by a jump is remembered, and goes on if the clock
 * comes back to it. A jump backwards never starts a period afresh.
 */
import type { WireBytes } from '../../topology/index.ts';

const KEPT_PERIODS = 4;
export const NO_BYTES: WireBytes = { sent: 0, received: 0 };

export const plus = (a: WireBytes, b: WireBytes, sign = 1): WireBytes => ({
  sent: a.sent + sign * b.sent,
  received: a.received + sign * b.received,
});
export const minus = (a: WireBytes, b: WireBytes): WireBytes => plus(a, b, -1);
export const bothWays = ({ sent, received }: WireBytes): number => sent + received;

type Starts = Map<string, WireBytes>;
export type SavedPeriods = [label: string, starts: [counter: string, WireBytes][]][];

export class Periods {
  /** The current period, as the start of an ISO date, so that labels sort by time. */
  label: string;
  /** The period before, if it ran to its end. */
  ended: string | undefined;
  /** By label, with the current period last. A counter that isn't listed started at zero. */
  private readonly kept: Map<string, Starts>;

  constructor(saved: SavedPeriods = [['', []]]) {
    this.kept = new Map(saved.map(([label, starts]) => [label, new Map(starts)]));
    this.label = saved.at(-1)?.[0] ?? '';
  }

  private get starts(): Starts {
    return this.kept.get(this.label) as Starts;
  }

  /**
   * Moves to the period that the clock shows, and returns whether that is another. `how` is `set` if the clock has
   * shown no plausible time before, so that the bytes counted so far may well be of this period.
   */
  enter(label: string, how: 'ran' | 'jumped' | 'set', totals: ReadonlyMap<string, WireBytes>): boolean {
    const isLater = label > this.label;
    if (label === this.label || (how === 'ran' && !isLater)) return false;
    const known = how === 'ran' ? undefined : this.kept.get(label);
    const starts = known ?? new Map(isLater && how !== 'set' ? totals : this.starts);
    this.ended = how === 'ran' ? this.label : undefined;
    if (how !== 'jumped') this.kept.delete(this.label);
    this.kept.delete(label);
    this.kept.set(label, starts);
    for (const old of [...this.kept.keys()].slice(0, -KEPT_PERIODS)) this.kept.delete(old);
    this.label = label;
    return true;
  }

  used(counter: string, total: WireBytes): WireBytes {
    return minus(total, this.starts.get(counter) ?? NO_BYTES);
  }

  /** Takes another broker's word for where a counter stood when this period began. */
  setStart(counter: string, start: WireBytes): void {
    for (const starts of this.kept.values())
      if (starts === this.starts || !starts.has(counter)) starts.set(counter, start);
  }

  delete(counter: string): void {
    for (const starts of this.kept.values()) starts.delete(counter);
  }

  save(): SavedPeriods {
    return Array.from(this.kept, ([label, starts]) => [label, [...starts]]);
  }
}
