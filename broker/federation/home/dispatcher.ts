import { Deque } from '../../../runtime/index.ts';
import type { Needs } from '../parts.ts';
import type { Backlog, Taken } from './backlog.ts';
import { SelectorIndex } from './indexes.ts';
import type { Limits } from './limits.ts';
import type { Subscriber, Subscribers } from './subscribers.ts';

type Parts = Needs<'rules' | 'scheduler'>;

/** The most messages that one run looks at before other queues get their turn. */
const SLICE = 1024;

/** A `basic.get`. */
export interface Getter {
  isGone(): boolean;
  answer(taken: Taken | undefined): void;
}

/**
 * Hands a queue's ready messages to `basic.get` calls and to consumers with credit, then applies the queue's limits.
 */
export class Dispatcher {
  /**
   * `held`: the home is starting or has stopped, so nothing is answered. `paused`: this side has no majority, so the
   * queue looks empty. Nothing expires then either, since the other side may have had it acknowledged.
   */
  mode: 'held' | 'paused' | 'running' = 'held';
  private readonly getters = new Deque<Getter>();
  private drains: { readonly subscriber: Subscriber; readonly done: () => void }[] = [];
  private sliceLeft = 0;

  constructor(
    private readonly parts: Parts,
    private readonly backlog: Backlog,
    private readonly limits: Limits,
    readonly subscribers: Subscribers,
    /** Schedules `run` for later in this turn. */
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

  /** Calls back once the subscriber has used up its credit, or no message is left for it. */
  drain(subscriber: Subscriber, done: () => void): void {
    this.drains.push({ subscriber, done });
    this.wake();
  }

  /** As in RabbitMQ, requeued messages are subject to the length limits before any consumer gets them again. */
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

  /** Returns whether every waiting `get` has been answered. */
  private serveGetters(): boolean {
    for (let getter = this.getters.at(0); getter !== undefined; getter = this.getters.at(0)) {
      if (!getter.isGone()) {
        const taken = this.hasMore() ? this.take(undefined) : undefined;
        if (taken === undefined && this.hasMore()) return false;
        // The answer says how many messages are left, so first remove those behind this one that have expired.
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

  /** Takes the next message. Undefined if there is none, it isn't in memory yet, or this run's slice is used up. */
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
