import { Deque } from '../../../runtime/index.ts';
import type { Needs } from '../parts.ts';
import type { Backlog, Taken } from './backlog.ts';
import { SelectorIndex } from './indexes.ts';
import type { Limits } from './limits.ts';
import type { Subscriber, Subscribers } from './subscribers.ts';

type Parts = Needs<'rules' | 'scheduler'>;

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
  mode: 'held' | 'paused' | 'running' = 'held';
  private readonly getters = new Deque<Getter>();
  private drains: { readonly subscriber: Subscriber; readonly done: () => void }[] = [];
  private sliceLeft = 0;

  constructor(
    private readonly parts: Parts,
    private readonly backlog: Backlog,
    private readonly limits: Limits,
    readonly subscribers: Subscribers,
    /** Has `run` called later in this turn. */
    readonly wake: () => void,
  ) {}

  open(subscriber: Subscriber): void {
    const { selector } = subscriber.options;
    if (selector !== undefined) {
      const refilled = (): void => this.subscribers.enqueue(subscriber);
      subscriber.selectorIndex = this.backlog.index(
        new SelectorIndex(this.parts.rules.matcher(selector), refilled),
      );
    }
    this.subscribers.add(subscriber);
  }

  close(subscriber: Subscriber): void {
    if (subscriber.selectorIndex !== undefined) this.backlog.unindex(subscriber.selectorIndex);
    this.subscribers.remove(subscriber);
    subscriber.close();
    this.wake();
  }

  get(getter: Getter): void {
    this.run();
    this.getters.push(getter);
    this.run();
  }

  /** Calls back once the tap has been sent all that it can have. */
  drain(subscriber: Subscriber, done: () => void): void {
    this.drains.push({ subscriber, done });
    this.wake();
  }

  /** As in RabbitMQ, what comes back meets the length limits before any consumer gets it again. */
  takeBackWithinLimits(makeReady: () => void): void {
    this.run();
    makeReady();
    if (this.mode === 'running') this.limits.enforce();
  }

  run(): void {
    if (this.mode === 'held') return;
    this.sliceLeft = this.parts.scheduler.slices.size(SLICE);
    if (this.serveGetters()) this.serveSubscribers();
    if (this.sliceLeft <= 0 || (this.hasMore() && !this.limits.enforce())) this.wake();
    if (this.drains.length === 0) return;
    const { drains } = this;
    this.drains = drains.filter(({ subscriber }) => subscriber.wantsMore && this.hasMore());
    for (const drain of drains) if (!this.drains.includes(drain)) drain.done();
  }

  private hasMore(): boolean {
    return this.mode === 'running' && this.backlog.ids.size > 0;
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

  private serveSubscribers(): void {
    while (this.hasMore()) {
      const subscriber = this.subscribers.next();
      if (subscriber === undefined) return;
      const taken = this.take(subscriber.selectorIndex);
      if (taken !== undefined) {
        subscriber.deliver(taken);
        this.subscribers.served(subscriber);
      } else if (subscriber.wantsMore) {
        return;
      }
    }
  }

  /** Undefined if there is none, if it has to come from the disk or another broker, or if the slice is used up. */
  private take(selectorIndex: SelectorIndex | undefined): Taken | undefined {
    const { backlog } = this;
    while (this.sliceLeft-- > 0) {
      const id = selectorIndex === undefined ? backlog.head() : backlog.firstOf(selectorIndex.untested);
      if (id === undefined) return undefined;
      if (this.limits.expire(id)) continue;
      const message = backlog.peek(id);
      if (message === undefined) return undefined;
      if (selectorIndex === undefined || selectorIndex.matches(message)) return backlog.take(id, message);
      selectorIndex.untested.remove(id.source, id.counter);
    }
    return undefined;
  }
}
