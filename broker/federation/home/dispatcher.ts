import { Deque } from '../../../runtime/index.ts';
import type { Turns } from '../turns.ts';
import type { Backlog, Taken } from './backlog.ts';
import { type Tap, Taps } from './taps.ts';

/** Deliveries in one go, before other queues have their turn. */
const SLICE = 1024;

/** A `basic.get`. */
export interface Getter {
  isGone(): boolean;
  answer(taken: Taken | undefined): void;
}

/** Hands ready messages to those who ask for them and to consumers with credit. */
export class Dispatcher {
  readonly taps: Taps;
  readonly wake: () => void;
  /** `held`: nothing moves or is answered. `paused`: the queue looks empty to consumers. */
  state: 'held' | 'paused' | 'running' = 'held';
  private readonly getters = new Deque<Getter>();
  private drains: { readonly tap: Tap; readonly done: () => void }[] = [];

  constructor(
    private readonly backlog: Backlog,
    turns: Turns,
  ) {
    this.wake = turns.batch(() => this.run());
    this.taps = new Taps(this.wake);
  }

  get(getter: Getter): void {
    this.getters.push(getter);
    this.run();
  }

  /** Calls back once the tap has been sent all that it can have. */
  drain(tap: Tap, done: () => void): void {
    this.drains.push({ tap, done });
    this.wake();
  }

  run(): void {
    if (this.state === 'held') return;
    if (this.serveGetters() && this.state === 'running') this.serveTaps();
    if (this.drains.length === 0) return;
    const { drains } = this;
    this.drains = drains.filter(({ tap }) => tap.hasCredit && this.hasMore());
    for (const drain of drains) if (!this.drains.includes(drain)) drain.done();
  }

  private hasMore(): boolean {
    return this.state === 'running' && this.backlog.ids.size > 0;
  }

  /** Returns whether all are answered. */
  private serveGetters(): boolean {
    for (let getter = this.getters.at(0); getter !== undefined; getter = this.getters.at(0)) {
      if (!getter.isGone()) {
        const taken = this.hasMore() ? this.backlog.take() : undefined;
        if (taken === undefined && this.hasMore()) return false;
        getter.answer(taken);
      }
      this.getters.shift();
    }
    return true;
  }

  private serveTaps(): void {
    for (let sent = 0; sent < SLICE; sent++) {
      const tap = this.backlog.ids.size > 0 ? this.taps.next() : undefined;
      const taken = tap && this.backlog.take();
      if (tap === undefined || taken === undefined) return;
      tap.deliver(taken);
      this.taps.served(tap);
    }
    this.wake();
  }
}
