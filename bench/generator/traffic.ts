import { sourceOf } from '../load/bodies.ts';
import type { LedgerReport } from '../load/ledger.ts';
import type { Flow } from '../scenario/scenario.ts';
import type { Driver, Receiver, Route } from './driver.ts';
import { Pauses, Recorder, type Span, type Spell, type Step } from './recorder.ts';
import { type Drop, type Place, Seat } from './reconnecting-client.ts';
import { leastPauseMs, Source } from './source.ts';

const COUNTS = [
  'sent',
  'confirmed',
  'refused',
  'delivered',
  'lost',
  'duplicates',
  'unflaggedDuplicates',
  'unflaggedTwice',
  'reordered',
  'corrupt',
] as const;

/** A fan-out counts each message once for each queue. */
export type Counts = Pick<LedgerReport, (typeof COUNTS)[number]> & {
  /** Publishes that still wait for an answer on a live connection. */
  readonly unanswered: number;
  readonly late: number;
};

export interface ClientResult {
  readonly role: 'publisher' | 'consumer';
  readonly broker: string;
  readonly pauses: readonly Spell[];
  readonly drops: readonly Drop[];
}

export interface FlowResult extends Counts {
  readonly name: string;
  /** First deliveries between the warm-up and the end. */
  readonly perSecond: number;
  /** The same from the first of them to the last. Null if there weren't two. */
  readonly steadyPerSecond: number | null;
  /** Of the messages due in that time, those that were late, or never sent or delivered. Null without a deadline. */
  readonly missedPerThousand: number | null;
  readonly latency: readonly { readonly percent: number; readonly ms: number }[];
  readonly steps: readonly Step[];
  readonly lateSpells: readonly Spell[];
  readonly clients: readonly ClientResult[];
}

interface Sink {
  readonly broker: string;
  readonly seat: Seat<Receiver>;
  readonly pauses: Pauses;
}

/** A flow as it runs: its publishers, its consumers, and what passed between them. */
export class Traffic {
  private readonly sources: Source[];
  private readonly sinks: Sink[];
  private readonly recorder: Recorder;
  private delivered = 0;
  private stalled = false;
  private ended = false;
  private reading = true;

  constructor(
    readonly flow: Flow,
    private readonly route: Route,
    private readonly driver: Driver,
    private readonly place: Place,
    private readonly span: Span,
  ) {
    this.recorder = new Recorder(span, flow.deadlineMs, 1000 / flow.rate);
    this.sources = flow.from.map(
      (_, index) => new Source(flow, index, route, driver, place, span, () => this.gate()),
    );
    this.sinks = flow.to.map((broker) => this.sinkOn(broker));
  }

  get isFilled(): boolean {
    return this.sources.every((source) => source.isFilled);
  }

  /** They start on the backlog. */
  async connectPublishers(): Promise<void> {
    for (const { seat } of this.sources) await seat.take(`the publisher of ${this.flow.name}`);
  }

  async connectConsumers(): Promise<void> {
    for (const { seat } of this.sinks) await seat.take(`the consumer of ${this.flow.name}`);
  }

  start(): void {
    const { stopReadingMs } = this.flow;
    for (const source of this.sources) source.start();
    if (stopReadingMs === undefined) return;
    this.place.clock.after(stopReadingMs, () => {
      this.stalled = true;
      this.gate();
    });
  }

  /** Publishers stop, and consumers take all that is left. */
  end(): void {
    for (const source of this.sources) source.stop();
    for (const { pauses } of [...this.sources, ...this.sinks]) pauses.note(this.span.durationMs);
    this.ended = true;
    this.gate();
    if (this.sinks.length > 0 || this.flow.mayLose) return;
    this.sinks.push(this.sinkOn(this.flow.home));
    void this.sinks[0]?.seat.seek();
  }

  counts(): Counts {
    const ledgers = this.sources.flatMap((source) => source.ledgers);
    const sums = COUNTS.map((key) => [key, ledgers.reduce((sum, { counts }) => sum + counts[key], 0)]);
    const unanswered = this.sources.reduce((sum, source) => sum + source.unanswered, 0);
    return { ...Object.fromEntries(sums), unanswered, late: this.recorder.late } as Counts;
  }

  async close(): Promise<FlowResult> {
    const { recorder, flow, span } = this;
    recorder.advance(span.durationMs);
    const due = this.sources.reduce((sum, source) => sum + source.due * source.ledgers.length, 0);
    const client = (
      role: ClientResult['role'],
      broker: string,
      { pauses, seat }: Source | Sink,
    ): ClientResult => ({
      role,
      broker,
      pauses: pauses.spells,
      drops: seat.drops,
    });
    const result = {
      name: flow.name,
      ...this.counts(),
      perSecond: (recorder.arrived * 1000) / (span.durationMs - span.warmUpMs),
      steadyPerSecond: recorder.steadyPerSecond,
      missedPerThousand:
        flow.deadlineMs === undefined || due === 0 ? null : (1000 * Math.max(0, due - recorder.onTime)) / due,
      latency: recorder.percentiles(),
      steps: recorder.steps,
      lateSpells: recorder.lateSpells,
      clients: [
        ...this.sources.map((source, at) => client('publisher', flow.from[at] as string, source)),
        ...this.sinks.map((sink) => client('consumer', sink.broker, sink)),
      ],
    };
    await Promise.all([...this.sources, ...this.sinks].map(({ seat }) => seat.close()));
    return result;
  }

  /**
   * Consumers read unless they are told to stall. One that would eat into the backlog holds its acknowledgements
   * back, which keeps its deliveries even, or else stops reading.
   */
  private gate(anew = false): void {
    const { backlog, ack } = this.flow;
    const ahead = backlog === 0 || this.ended ? -1 : this.delivered - this.owedBeyondBacklog();
    const first = backlog > 0 && ack !== 'auto' ? this.sinks[0]?.seat.client : undefined;
    first?.withhold?.(Math.max(0, ahead));
    const reading = this.ended || (!this.stalled && (ahead < 0 || first?.withhold !== undefined));
    if (reading === this.reading && !anew) return;
    this.reading = reading;
    for (const { seat } of this.sinks) seat.client?.setReading(reading);
  }

  /** The deliveries that leave the backlog as long as it was, whichever publishers have added to it. */
  private owedBeyondBacklog(): number {
    let sent = 0;
    for (const source of this.sources) sent += source.sent;
    return (sent - this.flow.backlog) * (this.sources[0] as Source).ledgers.length;
  }

  private sinkOn(broker: string): Sink {
    const { flow, route, sources, recorder } = this;
    const pauses = new Pauses(leastPauseMs(flow));
    let nowMs = 0;
    let before = 0;
    const begin = (): void => {
      nowMs = this.place.clock.now();
      before = this.delivered;
    };
    const message = (
      queue: number,
      buffer: Buffer,
      start: number,
      end: number,
      redelivered: boolean,
    ): void => {
      const source = sources[sourceOf(buffer, start)] ?? (sources[0] as Source);
      const number = source.bodies.numberOf(buffer, start, end);
      if (!source.arrive(queue, number, redelivered, nowMs)) return;
      this.delivered++;
      recorder.note(source.dueMs(number), nowMs);
    };
    const end = (): void => {
      if (this.delivered === before) return;
      if (!this.ended) pauses.note(nowMs);
      if (flow.rate === Infinity) for (const source of sources) source.pump();
      this.gate();
    };
    const connect = (url: string, dropped: (reason: string) => void): Promise<Receiver> =>
      this.driver.receiver(url, { flow, route, begin, message, end, dropped });
    return { broker, pauses, seat: new Seat(this.place, broker, connect, () => this.gate(true)) };
  }
}
