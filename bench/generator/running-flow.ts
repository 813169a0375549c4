import { ZERO_COUNTS, publisherIndexOf } from '../load/index.ts';
import type { Flow } from '../scenario/index.ts';
import type { Driver, Receiver, Receiving, Route } from './driver.ts';
import { type Interval, LatencyRecorder, Pauses, type RunTimes, type Step } from './recorder.ts';
import { type ClientEnvironment, type Drop, ReconnectingClient } from './reconnecting-client.ts';
import { FlowPublisher, minPauseMs } from './flow-publisher.ts';

const COUNTS = Object.keys(ZERO_COUNTS) as (keyof typeof ZERO_COUNTS)[];

/** A fan-out counts each message once for each queue. */
export type Counts = Readonly<typeof ZERO_COUNTS> & {
  /** Publishes that still wait for an answer on a live connection. */
  readonly unanswered: number;
  readonly late: number;
};

export interface ClientResult {
  readonly role: 'publisher' | 'consumer';
  readonly broker: string;
  readonly pauses: readonly Interval[];
  readonly drops: readonly Drop[];
}

export interface FlowResult extends Counts {
  readonly name: string;
  /** First deliveries between the warm-up and the end. */
  readonly perSecond: number;
  /** The rate from the first of those deliveries to the last. Null if there were fewer than two. */
  readonly steadyPerSecond: number | null;
  /** Of the messages due in that time, those that were late, or never sent or delivered. Null without a deadline. */
  readonly missedPerThousand: number | null;
  readonly latency: readonly { readonly percent: number; readonly ms: number }[];
  readonly steps: readonly Step[];
  readonly lateSpells: readonly Interval[];
  readonly clients: readonly ClientResult[];
}

interface FlowConsumer {
  readonly broker: string;
  readonly connection: ReconnectingClient<Receiver>;
  readonly pauses: Pauses;
}

/** One flow of a scenario while it runs: its publishers, its consumers, and the figures of its messages. */
export class RunningFlow {
  private readonly publishers: FlowPublisher[];
  private readonly consumers: FlowConsumer[];
  private readonly recorder: LatencyRecorder;
  private delivered = 0;
  private stalled = false;
  private ended = false;
  private reading = true;

  constructor(
    readonly flow: Flow,
    private readonly route: Route,
    private readonly driver: Driver,
    private readonly environment: ClientEnvironment,
    private readonly times: RunTimes,
  ) {
    this.recorder = new LatencyRecorder(times, flow.deadlineMs, 1000 / flow.rate);
    this.publishers = flow.from.map(
      (_, index) =>
        new FlowPublisher(flow, index, route, driver, environment, times, () => this.throttleConsumers()),
    );
    this.consumers = flow.to.map((broker) => this.consumerOn(broker));
  }

  get isBacklogConfirmed(): boolean {
    return this.publishers.every((publisher) => publisher.isBacklogConfirmed);
  }

  /** Once connected, the publishers send the backlog. */
  async connectPublishers(): Promise<void> {
    for (const { connection } of this.publishers)
      await connection.connect(`the publisher of ${this.flow.name}`);
  }

  async connectConsumers(): Promise<void> {
    for (const { connection } of this.consumers)
      await connection.connect(`the consumer of ${this.flow.name}`);
  }

  start(): void {
    const { stopReadingMs } = this.flow;
    for (const publisher of this.publishers) publisher.start();
    if (stopReadingMs === undefined) return;
    this.environment.clock.after(stopReadingMs, () => {
      this.stalled = true;
      this.throttleConsumers();
    });
  }

  /** Publishers stop, and consumers take all that is left. */
  end(): void {
    for (const publisher of this.publishers) publisher.stop();
    for (const { pauses } of [...this.publishers, ...this.consumers]) pauses.note(this.times.durationMs);
    this.ended = true;
    this.throttleConsumers();
    // A flow without consumers gets one now, to check that its messages are still there.
    if (this.consumers.length > 0 || this.flow.mayLose) return;
    this.consumers.push(this.consumerOn(this.flow.home));
    void this.consumers[0]?.connection.reconnect();
  }

  counts(): Counts {
    const ledgers = this.publishers.flatMap((publisher) => publisher.ledgers);
    const sums = COUNTS.map((key) => [key, ledgers.reduce((sum, { counts }) => sum + counts[key], 0)]);
    const unanswered = this.publishers.reduce((sum, publisher) => sum + publisher.unanswered, 0);
    return { ...Object.fromEntries(sums), unanswered, late: this.recorder.late } as Counts;
  }

  async close(): Promise<FlowResult> {
    const { recorder, flow, times } = this;
    recorder.advance(times.durationMs);
    const due = this.publishers.reduce((sum, publisher) => sum + publisher.due * publisher.ledgers.length, 0);
    const client = (
      role: ClientResult['role'],
      broker: string,
      of: FlowPublisher | FlowConsumer,
    ): ClientResult => ({ role, broker, pauses: of.pauses.intervals, drops: of.connection.drops });
    const result = {
      name: flow.name,
      ...this.counts(),
      perSecond: (recorder.arrived * 1000) / (times.durationMs - times.warmUpMs),
      steadyPerSecond: recorder.steadyPerSecond,
      missedPerThousand:
        flow.deadlineMs === undefined || due === 0 ? null : (1000 * Math.max(0, due - recorder.onTime)) / due,
      latency: recorder.percentiles(),
      steps: recorder.steps,
      lateSpells: recorder.lateSpells,
      clients: [
        ...this.publishers.map((publisher, at) => client('publisher', flow.from[at] as string, publisher)),
        ...this.consumers.map((consumer) => client('consumer', consumer.broker, consumer)),
      ],
    };
    await Promise.all([...this.publishers, ...this.consumers].map(({ connection }) => connection.close()));
    return result;
  }

  /**
   * Pauses the consumers for `stop-reading`, and keeps them from using up a standing backlog. For the backlog, a
   * consumer withholds acknowledgements if its driver can, which keeps deliveries even. Otherwise it stops reading.
   */
  private throttleConsumers(hasReconnected = false): void {
    const { backlog, ack } = this.flow;
    const ahead = backlog === 0 || this.ended ? -1 : this.delivered - this.allowedDeliveries();
    const first = backlog > 0 && ack !== 'auto' ? this.consumers[0]?.connection.client : undefined;
    first?.withhold?.(Math.max(0, ahead));
    const reading = this.ended || (!this.stalled && (ahead < 0 || first?.withhold !== undefined));
    if (reading === this.reading && !hasReconnected) return;
    this.reading = reading;
    for (const { connection } of this.consumers) connection.client?.setReading(reading);
  }

  /** How many deliveries there may have been by now without the backlog getting shorter. */
  private allowedDeliveries(): number {
    let sent = 0;
    for (const publisher of this.publishers) sent += publisher.sent;
    return (sent - this.flow.backlog) * (this.publishers[0] as FlowPublisher).ledgers.length;
  }

  private consumerOn(broker: string): FlowConsumer {
    const { flow, route, publishers, recorder } = this;
    const pauses = new Pauses(minPauseMs(flow));
    let nowMs = 0;
    let before = 0;
    const begin = (): void => {
      nowMs = this.environment.clock.now();
      before = this.delivered;
    };
    const message: Receiving['message'] = (queue, buffer, start, end, redelivered) => {
      const publisher = publishers[publisherIndexOf(buffer, start)] ?? (publishers[0] as FlowPublisher);
      const number = publisher.bodies.numberOf(buffer, start, end);
      if (!publisher.arrive(queue, number, redelivered, nowMs)) return;
      this.delivered++;
      recorder.note(publisher.dueMs(number), nowMs);
    };
    const end = (): void => {
      if (this.delivered === before) return;
      if (!this.ended) pauses.note(nowMs);
      if (flow.rate === Infinity) for (const publisher of publishers) publisher.pump();
      this.throttleConsumers();
    };
    const connect = (url: string, dropped: (reason: string) => void): Promise<Receiver> =>
      this.driver.receiver(url, { flow, route, begin, message, end, dropped });
    return {
      broker,
      pauses,
      connection: new ReconnectingClient(this.environment, broker, connect, () =>
        this.throttleConsumers(true),
      ),
    };
  }
}
