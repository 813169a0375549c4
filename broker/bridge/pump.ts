import { DecodeError, messageOf, type Runtime, sleep, type Timer } from '../../runtime/index.ts';
import type { Client } from '../core/index.ts';
import { MAX_BODY_BYTES, type Message } from '../model/index.ts';
import {
  type Attempt,
  CONNECT_MS,
  loginOf,
  type Node,
  type Outcome,
  type Outlet,
  type Remote,
  type Taken,
} from './ends.ts';
import { localInlet, localOutlet } from './local.ts';
import { MOST_STAMPS, stamped, stampOf, stampsIn, withRefusal } from './passport.ts';

const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 5000;
const FULL_RETRY_MS = 500;
const STALL_MS = 10_000;

export interface Course {
  /** For the other broker's list of connections. */
  readonly name: string;
  readonly direction: 'in' | 'out';
  readonly remote: Remote;
  /** It always has a queue, unless it has an address. */
  readonly source: Node;
  readonly target: Node;
  readonly window: number;
  /** The queue here for messages that the target will never take. */
  readonly refusedQueue: string;
}

export interface PumpHost {
  readonly runtime: Runtime;
  /** Tells this federation and vhost from all others. */
  here(): string;
  connect(): Client;
  /** Its state or reason changed. */
  changed(): void;
}

class Stretch implements Attempt {
  readonly inFlight = new Set<Taken>();
  /** Nothing more is carried. The source stays open until it `isOver`, so that a last message can be settled. */
  hasFailed = false;
  isOver = false;
  blockedBy: string | undefined;
  private readonly closers: (() => void)[] = [];

  constructor(
    readonly window: number,
    readonly fail: Attempt['fail'],
    private readonly blockChanged: () => void,
  ) {}

  blocked(reason: string | undefined): void {
    this.blockedBy = reason;
    if (!this.hasFailed) this.blockChanged();
  }

  onEnd(close: () => void): void {
    if (this.isOver) close();
    else this.closers.push(close);
  }

  end(): void {
    this.hasFailed = this.isOver = true;
    for (const close of this.closers.splice(0).reverse()) close();
  }
}

/** Moves messages from a source to a target, and settles each at the source only once the target has confirmed it. */
export class Pump {
  state: 'starting' | 'running' | 'waiting' = 'starting';
  reason: string | undefined;
  readonly counts = { forwarded: 0, refused: 0, looped: 0 };
  private stretch: Stretch | undefined;
  private timer: Timer | undefined;
  private retryMs = FIRST_RETRY_MS;
  /** So many messages go one at a time, to find the one that the target closes on. */
  private suspects = 0;
  private readonly there: string;

  constructor(
    private readonly host: PumpHost,
    private readonly course: Course,
  ) {
    const { host: name, port, vhost } = loginOf(course.remote.url);
    this.there = JSON.stringify([name.toLowerCase(), port, vhost]);
    this.begin();
  }

  stop(): void {
    this.timer?.cancel();
    this.stretch?.end();
  }

  private begin(): void {
    const { window, direction, remote } = this.course;
    const stretch: Stretch = new Stretch(
      this.suspects > 0 ? 1 : window,
      (error, byMessage) => this.failed(stretch, error, byMessage),
      () => this.goOn(stretch),
    );
    const needsCredit = direction === 'out' && remote.protocol === '1.0';
    this.stretch = stretch;
    this.timer = this.host.runtime.clock.after(3 * CONNECT_MS, () =>
      stretch.fail(new Error(`the other broker didn't answer${needsCredit ? ', or gave no credit' : ''}`)),
    );
    this.open(stretch).then(
      () => {
        if (stretch.hasFailed) return;
        this.timer?.cancel();
        this.goOn(stretch);
        this.watch(stretch);
      },
      (error: unknown) => stretch.fail(error),
    );
  }

  /** The target first, so that an outage there costs the source no redeliveries. */
  private async open(stretch: Stretch): Promise<void> {
    const { name, direction, remote, source, target } = this.course;
    const client = this.host.connect();
    stretch.onEnd(() => client.close());
    const other = await (remote.protocol === '1.0' ? import('./remote-10.ts') : import('./remote-091.ts'));
    const outlet = await (direction === 'in'
      ? localOutlet(client, target)
      : other.outlet(remote, target, name, stretch));
    const take = (taken: Taken): void => {
      if (!stretch.hasFailed)
        this.carry(stretch, outlet, taken).catch((error: unknown) => stretch.fail(error));
    };
    if (direction === 'in') await other.inlet(remote, source, name, stretch, take);
    else await localInlet(client, source, stretch, take);
  }

  /** A target can hold messages up without a word: by giving no credit, or by withholding its confirms. */
  private watch(stretch: Stretch): void {
    const finished = (): number => this.counts.forwarded + this.counts.refused + this.counts.looped;
    const [before, wasBusy] = [finished(), stretch.inFlight.size > 0];
    this.timer = this.host.runtime.clock.after(STALL_MS, () => {
      this.watch(stretch);
      if (wasBusy && finished() === before && this.state === 'running')
        this.turn('waiting', `the target has confirmed nothing for ${STALL_MS / 1000} s`);
    });
  }

  private async carry(stretch: Stretch, outlet: Outlet, taken: Taken): Promise<void> {
    stretch.inFlight.add(taken);
    let outcome = await this.send(outlet, taken.message);
    for (; outcome === 'full' && !stretch.hasFailed; outcome = await this.send(outlet, taken.message)) {
      this.turn('waiting', 'the target refuses messages for now');
      await sleep(this.host.runtime.clock, FULL_RETRY_MS);
      if (stretch.hasFailed) return;
    }
    if (stretch.hasFailed) return;
    if (typeof outcome === 'object') await this.setAside(taken.message, outcome.refused);
    else this.counts[outcome === 'looped' ? 'looped' : 'forwarded']++;
    if (stretch.hasFailed) return;
    taken.settle();
    stretch.inFlight.delete(taken);
    this.retryMs = FIRST_RETRY_MS;
    this.goOn(stretch);
    if (this.suspects > 0 && --this.suspects === 0) this.again(stretch, 0);
  }

  private send(outlet: Outlet, message: Message): Promise<Outcome | 'looped'> | Outcome | 'looped' {
    const { direction, source, target } = this.course;
    const [from, to] = direction === 'in' ? [this.there, this.host.here()] : [this.host.here(), this.there];
    const routingKey = target.routingKeys[0] ?? message.routingKey;
    if (message.body.length > MAX_BODY_BYTES)
      throw new Error(`a message is over the limit of ${MAX_BODY_BYTES} bytes`);
    try {
      const stamps = stampsIn(message);
      const goal = stampOf(to, target, routingKey);
      // An exchange's subscribers have had it. A queue has given its only copy away, so that one is kept.
      if (stamps.includes(goal))
        return target.exchange === undefined ? { refused: 'it has been at the target before' } : 'looped';
      if (stamps.length >= MOST_STAMPS) return { refused: 'it has crossed too many bridges' };
      return outlet(
        stamped(message, [...stamps, stampOf(from, source, message.routingKey), goal]),
        routingKey,
      );
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      return { refused: error.message };
    }
  }

  private async setAside(message: Message, reason: string): Promise<void> {
    const { refusedQueue: queue, name } = this.course;
    const client = this.host.connect();
    try {
      const outlet = await localOutlet(client, { queue, routingKeys: [] });
      if ((await outlet(withRefusal(message, reason), '')) !== 'confirmed')
        throw new Error(`neither the target nor ${queue} takes a message: ${reason}`);
    } finally {
      client.close();
    }
    if (this.counts.refused++ === 0)
      this.host.runtime.log.warn({ bridge: name, queue, reason }, 'a bridge set a message aside');
  }

  private failed(stretch: Stretch, error: unknown, byMessage = false): void {
    if (stretch.hasFailed) return;
    stretch.hasFailed = true;
    this.timer?.cancel();
    const [culprit] = stretch.inFlight;
    // Node's error for a host with several addresses has no text of its own.
    const reason = messageOf(error).slice(0, 300);
    this.turn('waiting', reason);
    if (byMessage && stretch.inFlight.size > 1) this.suspects = stretch.inFlight.size;
    if (!byMessage || culprit === undefined || stretch.inFlight.size > 1)
      return this.again(stretch, this.retryMs);
    void this.setAside(culprit.message, reason)
      .then(() => stretch.isOver || culprit.settle())
      .catch((cause: unknown) => this.turn('waiting', messageOf(cause)))
      .then(() => stretch.isOver || this.again(stretch, this.retryMs));
  }

  private again(stretch: Stretch, delayMs: number): void {
    const { clock, random } = this.host.runtime;
    this.timer?.cancel();
    stretch.end();
    this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS);
    this.timer = clock.after(delayMs * (0.5 + random.float() / 2), () => this.begin());
  }

  private goOn({ blockedBy }: Stretch): void {
    this.turn(blockedBy === undefined ? 'running' : 'waiting', blockedBy);
  }

  private turn(state: Pump['state'], reason: string | undefined): void {
    if (state === this.state && reason === this.reason) return;
    this.state = state;
    this.reason = reason;
    this.host.changed();
  }
}
