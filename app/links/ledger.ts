/**
 * The bytes of a site's links. Each gateway counts its own, in a counter for each link that never falls. Every broker
 * of the site keeps the highest value that it has heard of each counter, so a link's totals outlast its gateways.
 */
import type { Clock } from '../../runtime/index.ts';
import type { BrokerId, WireBytes } from '../../topology/index.ts';
import { trustedTime } from '../authority/index.ts';
import { bothWays, minus, NO_BYTES, Periods, plus, type SavedPeriods } from './periods.ts';

/** A wall clock that moves this much more or less than the monotonic one has been set. */
const JUMP_MS = 60_000;
/** How much of an ISO date names each kind of period. */
const LABEL_LENGTHS = { today: 10, month: 7 } as const;
const KINDS = ['today', 'month'] as const;
type Kind = (typeof KINDS)[number];

export type Usage = Record<Kind | 'total', WireBytes>;

/** Counters as one broker tells them to another, with the periods that its clock shows. */
export interface Tallies {
  readonly periods: Record<Kind, string>;
  readonly counters: readonly (Usage & { readonly link: string; readonly gateway: BrokerId })[];
}

export interface SavedLedger extends Record<Kind, SavedPeriods> {
  readonly dateMs: number;
  readonly totals: [counter: string, WireBytes][];
}

/** Ids have no spaces, so the first one ends the gateway. */
const counterOf = (gateway: BrokerId, link: string): string => `${gateway} ${link}`;

function partsOf(counter: string): { gateway: BrokerId; link: string } {
  const at = counter.indexOf(' ');
  return { gateway: counter.slice(0, at), link: counter.slice(at + 1) };
}

export class Ledger {
  /** The UTC time. While the wall clock is plainly wrong, this runs on from the last time that wasn't. */
  dateMs: number;
  private readAtMs: number;
  private readonly totals: Map<string, WireBytes>;
  private readonly periods: Record<Kind, Periods>;

  constructor(
    private readonly clock: Clock,
    private readonly wallClock: () => number,
    saved?: SavedLedger,
  ) {
    this.totals = new Map(saved?.totals);
    this.periods = { today: new Periods(saved?.today), month: new Periods(saved?.month) };
    this.dateMs = saved?.dateMs ?? 0;
    this.readAtMs = clock.now();
    this.readClock();
  }

  /** Returns whether another day or month has begun. */
  readClock(): boolean {
    const nowMs = this.clock.now();
    const expectedMs = this.dateMs + nowMs - this.readAtMs;
    const dateMs = trustedTime(this.wallClock()) ?? expectedMs;
    const isFirstDate = trustedTime(expectedMs) === undefined;
    const how = Math.abs(dateMs - expectedMs) < JUMP_MS ? 'ran' : isFirstDate ? 'set' : 'jumped';
    [this.dateMs, this.readAtMs] = [dateMs, nowMs];
    const date = new Date(dateMs).toISOString();
    return KINDS.map((kind) =>
      this.periods[kind].enter(date.slice(0, LABEL_LENGTHS[kind]), how, this.totals),
    ).includes(true);
  }

  add(gateway: BrokerId, link: string, bytes: WireBytes): void {
    const counter = counterOf(gateway, link);
    this.totals.set(counter, plus(this.totals.get(counter) ?? NO_BYTES, bytes));
  }

  /** The sums over all gateways, by link. */
  usage(): Map<string, Usage> {
    const sums = new Map<string, Usage>();
    for (const { link, total, today, month } of this.tallies().counters) {
      const sum = sums.get(link) ?? { total: NO_BYTES, today: NO_BYTES, month: NO_BYTES };
      sums.set(link, {
        total: plus(sum.total, total),
        today: plus(sum.today, today),
        month: plus(sum.month, month),
      });
    }
    return sums;
  }

  /** All counters, or those of one gateway. */
  tallies(only?: BrokerId): Tallies {
    const { today, month } = this.periods;
    const counters = Array.from(this.totals, ([counter, total]) => ({
      ...partsOf(counter),
      total,
      today: today.used(counter, total),
      month: month.used(counter, total),
    }));
    return {
      periods: { today: today.label, month: month.label },
      counters: counters.filter(({ gateway }) => only === undefined || gateway === only),
    };
  }

  /**
   * Takes the counters that are higher than those known, also this broker's own, which a crash may have set back. A
   * gateway's clock decides its counters' periods, unless it still shows one that has just ended here.
   */
  merge(from: BrokerId, { periods, counters }: Tallies): void {
    for (const usage of counters) {
      const counter = counterOf(usage.gateway, usage.link);
      const known = this.totals.get(counter);
      const lead = bothWays(usage.total) - bothWays(known ?? NO_BYTES);
      if (lead < 0 || (lead === 0 && usage.gateway !== from)) continue;
      this.totals.set(counter, usage.total);
      for (const kind of KINDS)
        if (periods[kind] !== this.periods[kind].ended || known === undefined)
          this.periods[kind].setStart(counter, minus(usage.total, usage[kind]));
    }
  }

  /** Drops the counters that have no bytes this month and that `isNeeded` doesn't accept. */
  prune(isNeeded: (gateway: BrokerId, link: string) => boolean): void {
    for (const { gateway, link, month } of this.tallies().counters) {
      if (bothWays(month) > 0 || isNeeded(gateway, link)) continue;
      this.totals.delete(counterOf(gateway, link));
      for (const kind of KINDS) this.periods[kind].delete(counterOf(gateway, link));
    }
  }

  save(): SavedLedger {
    const { today, month } = this.periods;
    return { dateMs: this.dateMs, totals: [...this.totals], today: today.save(), month: month.save() };
  }
}
