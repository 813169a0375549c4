import { MessageCounts } from '../../broker/index.ts';
import type { Clock, Timer } from '../../runtime/index.ts';
import type { Counter, MessageStats } from '../http/rows/index.ts';

/** A rate is averaged over the last one to two of these intervals. */
const SAMPLE_MS = 2500;
const NOTHING: Readonly<MessageCounts> = new MessageCounts();

/** RabbitMQ's names for the counters. */
const NAMES = {
  publish: 'published',
  deliver_get: 'delivered',
  redeliver: 'redelivered',
  ack: 'acknowledged',
} as const;

function statsFrom(figuresOf: (name: Counter) => [count: number, rate: number]): MessageStats {
  const fields = (Object.keys(NAMES) as Counter[]).flatMap((name) => {
    const [count, rate] = figuresOf(name);
    return [
      [name, count],
      [`${name}_details`, { rate: Math.round(rate * 10) / 10 }],
    ];
  });
  return Object.fromEntries(fields) as MessageStats;
}

export function sumOfStats(all: readonly MessageStats[]): MessageStats {
  return statsFrom((name) => [
    all.reduce((sum, stats) => sum + stats[name], 0),
    all.reduce((sum, stats) => sum + stats[`${name}_details`].rate, 0),
  ]);
}

interface Snapshot {
  readonly atMs: number;
  readonly allCounts: ReadonlyMap<object, Readonly<MessageCounts>>;
}

/** Turns counters into rates by sampling them, so that the data path only ever increments. */
export class Rates {
  private older: Snapshot;
  private newer: Snapshot;
  private timer: Timer;

  /** `read` gives each subject that is counted, with its counters. A new subject counts from zero. */
  constructor(
    private readonly clock: Clock,
    private readonly read: () => Iterable<readonly [subject: object, counts: Readonly<MessageCounts>]>,
  ) {
    this.newer = { atMs: clock.now(), allCounts: new Map() };
    this.older = this.newer;
    this.timer = clock.after(SAMPLE_MS, () => this.sample());
  }

  stats(subject: object, counts: Readonly<MessageCounts>): MessageStats {
    const before = this.older.allCounts.get(subject) ?? NOTHING;
    const seconds = Math.max(this.clock.now() - this.older.atMs, SAMPLE_MS) / 1000;
    return statsFrom((name) => [counts[NAMES[name]], (counts[NAMES[name]] - before[NAMES[name]]) / seconds]);
  }

  stop(): void {
    this.timer.cancel();
  }

  private sample(): void {
    const allCounts = new Map<object, Readonly<MessageCounts>>();
    for (const [subject, counts] of this.read())
      if (counts.published + counts.delivered + counts.acknowledged > 0)
        allCounts.set(subject, new MessageCounts().add(counts));
    this.older = this.newer;
    this.newer = { atMs: this.clock.now(), allCounts };
    this.timer = this.clock.after(SAMPLE_MS, () => this.sample());
  }
}
