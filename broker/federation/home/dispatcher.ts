import { Deque } from '../../../runtime/index.ts';
import type { Context } from '../parts.ts';
import type { Backlog, Taken } from './backlog.ts';
import { Sieve } from './indexes.ts';
import type { Limits } from './limits.ts';
import type { Subscriber, Subscribers } from './subscribers.ts';

/** Messages looked at in one go, before other queues have their turn. */
const SLICE = 1024;

/** A `basic.get`. */
export interface Getter {
  isGone(): boolean;
  answer(taken: Taken | undefined): void;
}

/** Hands ready messages to those who ask for them and to consumers with credit. The limits apply to the rest. */
export class Dispatcher {
  /** `held`: nothing moves or is answered. `paused`: the queue looks empty to consumers, and no message dies, since
   * the side that may deliver may have had it acknowledged. */
  state: 'held' | 'paused' | 'running' = 'held';
  private readonly getters = new Deque<Getter>();
  private drains: { readonly tap: Subscriber; readonly done: () => void }[] = [];
  private sliceLeft = 0;

  constructor(
    private readonly context: Context,
    private readonly backlog: Backlog,
    private readonly limits: Limits,
    readonly taps: Subscribers,
    /** Has `run` called later in this turn. */
    readonly wake: () => void,
  ) {}

  open(tap: Subscriber): void {
    const { selector } = tap.options;
    if (selector !== undefined) {
      const refilled = (): void => this.taps.lineUp(tap);
      tap.sieve = this.backlog.index(new Sieve(() => this.context.rules()?.matcher(selector), refilled));
    }
    this.taps.add(tap);
  }

  close(tap: Subscriber): void {
    if (tap.sieve !== undefined) this.backlog.unindex(tap.sieve);
    this.taps.remove(tap);
    tap.close();
    this.wake();
  }

  get(getter: Getter): void {
    this.run();
    this.getters.push(getter);
    this.run();
  }

  /** Calls back once the tap has been sent all that it can have. */
  drain(tap: Subscriber, done: () => void): void {
    this.drains.push({ tap, done });
    this.wake();
  }

  /** As in RabbitMQ, what comes back meets the length limits before any consumer gets it again. */
  takeBackWithinLimits(makeReady: () => void): void {
    this.run();
    makeReady();
    if (this.state === 'running') this.limits.enforce();
  }

  run(): void {
    if (this.state === 'held') return;
    this.sliceLeft = this.context.turns.slices.size(SLICE);
    if (this.serveGetters()) this.serveTaps();
    if (this.sliceLeft <= 0 || (this.hasMore() && !this.limits.enforce())) this.wake();
    if (this.drains.length === 0) return;
    const { drains } = this;
    this.drains = drains.filter(({ tap }) => tap.isHungry && this.hasMore());
    for (const drain of drains) if (!this.drains.includes(drain)) drain.done();
  }

  private hasMore(): boolean {
    return this.state === 'running' && this.backlog.ids.size > 0;
  }

  /** Returns whether all are answered. */
  private serveGetters(): boolean {
    for (let getter = this.getters.at(0); getter !== undefined; getter = this.getters.at(0)) {
      if (!getter.isGone()) {
        const taken = this.hasMore() ? this.take(undefined) : undefined;
        if (taken === undefined && this.hasMore()) return false;
        // The answer says how many are left, and those behind it may have expired.
        if (taken !== undefined) this.limits.enforce();
        getter.answer(taken);
      }
      this.getters.shift();
    }
    return true;
  }

  private serveTaps(): void {
    while (this.hasMore()) {
      const tap = this.taps.next();
      if (tap === undefined) return;
      const taken = this.take(tap.sieve);
      if (taken !== undefined) {
        tap.deliver(taken);
        this.taps.served(tap);
      } else if (tap.isHungry) {
        return;
      }
    }
  }

  /** Undefined if there is none, if it has to come from the disk or another broker, or if the slice is used up. */
  private take(sieve: Sieve | undefined): Taken | undefined {
    const { backlog } = this;
    while (this.sliceLeft-- > 0) {
      const id = sieve === undefined ? backlog.head() : backlog.firstOf(sieve.untested);
      if (id === undefined) return undefined;
      if (this.limits.expire(id)) continue;
      const message = backlog.peek(id);
      if (message === undefined) return undefined;
      const wanted = sieve === undefined || sieve.takes(message);
      if (wanted === undefined) return undefined;
      if (wanted) return backlog.take(id, message);
      sieve?.untested.remove(id.source, id.counter);
    }
    return undefined;
  }
}
