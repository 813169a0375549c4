import type { Timer } from '../../runtime/index.ts';
import { Bodies, Ledger } from '../load/index.ts';
import type { Flow } from '../scenario/index.ts';
import type { Driver, Route, Sender } from './driver.ts';
import { Pauses, type RunTimes } from './recorder.ts';
import { type ClientEnvironment, ReconnectingClient } from './reconnecting-client.ts';

const MIN_PAUSE_MS = 10;
const PROBE_MS = 500;
const KEPT_BATCHES = 1 << 20;

/** The shortest gap that counts as a pause: twice the time between two of the flow's messages. */
export function minPauseMs({ rate }: Flow): number {
  return Math.max(MIN_PAUSE_MS, 2000 / rate);
}

/** One publisher of a flow. It decides when each message is due, keeps to the in-flight limit, and owns the ledgers. */
export class FlowPublisher {
  readonly bodies: Bodies;
  /** A fan-out has one ledger for each queue. Any other flow has a single one. */
  readonly ledgers: readonly Ledger[];
  readonly connection: ReconnectingClient<Sender>;
  readonly pauses: Pauses;
  /** Publishes on the present connection that have no answer yet. */
  unanswered = 0;
  private phase: 'filling' | 'running' | 'stopped' = 'filling';
  private timer: Timer | undefined;
  private readonly backlog: number;
  /** For each ledger, one past the highest number that arrived. */
  private readonly reached: number[];
  /** At the rate "max", a message is due when it is written. These hold the first number and the time of each batch. */
  private readonly firsts: number[] = [];
  private readonly timesMs: number[] = [];
  private batch = 0;
  private sentInWarmUp = 0;
  private probeUntil = 0;

  constructor(
    private readonly flow: Flow,
    index: number,
    route: Route,
    driver: Driver,
    private readonly environment: ClientEnvironment,
    private readonly times: RunTimes,
    /** Called after each batch. */
    private readonly onSent: () => void,
  ) {
    const isFanout = flow.routing === 'fanout';
    const bodies = new Bodies(flow.size, index);
    this.bodies = bodies;
    this.ledgers = Array.from(
      { length: isFanout ? flow.queues : 1 },
      () => new Ledger(bodies, isFanout ? 1 : flow.queues),
    );
    this.reached = this.ledgers.map(() => 0);
    this.backlog = index === 0 ? flow.backlog : 0;
    this.pauses = new Pauses(minPauseMs(flow));
    const answered = this.answer.bind(this);
    this.connection = new ReconnectingClient(
      environment,
      flow.from[index] as string,
      (url, dropped) => driver.sender(url, { flow, route, bodies, answered, wake: this.pump, dropped }),
      () => {
        this.unanswered = 0;
        this.pump();
      },
    );
  }

  get sent(): number {
    return (this.ledgers[0] as Ledger).counts.sent;
  }

  get isBacklogConfirmed(): boolean {
    return this.sent >= this.backlog && this.unanswered === 0;
  }

  /** How many messages were due between the warm-up and the end, whether they could be sent or not. */
  get due(): number {
    const { rate } = this.flow;
    if (rate === Infinity) return this.sent - this.sentInWarmUp;
    return Math.ceil((this.times.durationMs * rate) / 1000) - Math.ceil((this.times.warmUpMs * rate) / 1000);
  }

  start(): void {
    this.phase = 'running';
    if (this.flow.rate === Infinity) this.probe();
    this.pump();
  }

  stop(): void {
    this.pump();
    this.phase = 'stopped';
    this.timer?.cancel();
  }

  /** Returns whether it is the message's first arrival in that queue. */
  arrive(queue: number, number: number, redelivered: boolean, nowMs: number): boolean {
    const at = this.ledgers.length === 1 ? 0 : queue;
    if (!(this.ledgers[at] as Ledger).arrive(number, redelivered, nowMs)) return false;
    if (number >= (this.reached[at] as number)) this.reached[at] = number + 1;
    return true;
  }

  /** When a message should have been sent. The backlog was due at the start. */
  dueMs(number: number): number {
    if (number < this.backlog) return 0;
    if (this.flow.rate !== Infinity) return ((number - this.backlog) * 1000) / this.flow.rate;
    const { firsts } = this;
    while (this.batch > 0 && number < (firsts[this.batch] as number)) this.batch--;
    while (number >= (firsts[this.batch + 1] ?? Infinity)) this.batch++;
    return this.timesMs[this.batch] as number;
  }

  /** Sends what is due, as far as the window and the socket allow. */
  readonly pump = (): void => {
    const sender = this.connection.client;
    if (sender === undefined || this.phase === 'stopped') return;
    const nowMs = this.environment.clock.now();
    for (;;) {
      const due = this.allowed(nowMs) - this.sent;
      const count = Math.min(due, this.flow.inFlight - this.unanswered, sender.sendable());
      if (count <= 0) break;
      this.send(sender, count, nowMs);
    }
    if (this.phase === 'running' && this.flow.rate !== Infinity) this.schedule(nowMs);
  };

  /** How many messages may have been sent by now, in all. */
  private allowed(nowMs: number): number {
    const { rate, inFlight, to } = this.flow;
    const { durationMs } = this.times;
    if (this.phase === 'filling') return this.backlog;
    if (rate === 0) return 0;
    const total = Math.ceil((durationMs * rate) / 1000);
    if (rate !== Infinity) return this.backlog + Math.min(Math.floor((nowMs * rate) / 1000) + 1, total);
    if (nowMs >= durationMs) return 0;
    return to.length === 0
      ? Infinity
      : Math.max(this.probeUntil, Math.min(...this.reached) + this.backlog + inFlight);
  }

  /** At the rate "max" only arrivals open the window. If all in flight are lost, this sends one more to reopen it. */
  private probe(): void {
    const { sent } = this;
    this.timer = this.environment.clock.after(PROBE_MS, () => {
      if (this.sent === sent) this.probeUntil = sent + 1;
      this.pump();
      this.probe();
    });
  }

  private schedule(nowMs: number): void {
    const nextMs = this.dueMs(this.sent);
    // An overdue message needs no timer: it waits for the broker, and the sender's `wake` then calls `pump`.
    if (this.timer !== undefined || !(nextMs < this.times.durationMs) || this.allowed(nowMs) > this.sent)
      return;
    this.timer = this.environment.clock.after(Math.max(nextMs - nowMs, 0.001), () => {
      this.timer = undefined;
      this.pump();
    });
  }

  private send(sender: Sender, count: number, nowMs: number): void {
    const first = this.sent;
    for (const ledger of this.ledgers) ledger.enter(count);
    if (this.phase === 'filling' || nowMs < this.times.warmUpMs) this.sentInWarmUp = this.sent;
    if (this.phase === 'running' && this.flow.rate === Infinity) this.noteBatch(first, nowMs);
    this.unanswered += count;
    // Without confirms, a message counts as confirmed as soon as it is written.
    if (!this.flow.confirm) this.answer(first, first + count - 1, true);
    sender.send(first, count);
    this.onSent();
  }

  private noteBatch(first: number, nowMs: number): void {
    if (this.firsts.length === 2 * KEPT_BATCHES) {
      for (const list of [this.firsts, this.timesMs]) list.splice(0, KEPT_BATCHES);
      this.batch = 0;
    }
    this.firsts.push(first);
    this.timesMs.push(nowMs);
  }

  private answer(first: number, last: number, accepted: boolean): void {
    const end = Math.min(last + 1, this.sent);
    let fresh = 0;
    for (const ledger of this.ledgers) {
      fresh = 0;
      for (let number = first; number < end; number++)
        if (accepted ? ledger.confirm(number) : ledger.refuse(number)) fresh++;
    }
    this.unanswered -= fresh;
    // A refused message will never arrive, and must not hold the window shut.
    if (!accepted)
      for (const [at, reached] of this.reached.entries()) this.reached[at] = Math.max(reached, end);
    if (this.phase === 'running') this.pauses.note(this.environment.clock.now());
  }
}
