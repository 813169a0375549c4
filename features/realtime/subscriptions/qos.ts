import { type Runtime, Signal, type Timer } from '../../../runtime/index.ts';
import type { BrokerId, Mesh } from '../../../topology/index.ts';
import type {
  ConsumeOptions,
  QueueRecord,
  RunningFederation,
  Sink,
  Subscription,
} from '../../../broker/federation/index.ts';
import {
  Announcer,
  Books,
  Enforcer,
  type EnforcerParts,
  type Entry,
  Reservation,
  type ReservationHost,
  ReservedDemands,
} from '../reservations/index.ts';
import { type Contract, ContractError } from '../contract/index.ts';
import type { DeadlineQueue } from './deadline-queue.ts';
import { listingOf, type SubscriptionListing } from './listing.ts';
import { TimedConsumer } from './timed-consumer.ts';

/** For one broker's clients. Every broker hears of each. */
const MOST_SUBSCRIPTIONS = 256;
const REVIEW_PAUSE_MS = 20;
const SECOND_LOOK_MS = 250;
/** A subscription's misses make at most one event in this time. */
const MISS_EVENT_MS = 1000;

export interface QosOptions extends Pick<EnforcerParts, 'store'> {
  readonly runtime: Runtime;
  readonly mesh: Mesh;
  readonly federation: RunningFederation;
}

export interface Subscriber {
  readonly record: QueueRecord;
  readonly contract: Contract;
  readonly consumerTag: string;
  readonly user: string;
  readonly deadlineQueue?: DeadlineQueue;
  readonly lineup?: DeadlineQueue;
  readonly sink: Sink;
  readonly options: ConsumeOptions;
}

export interface QosEvent {
  readonly kind: 'admitted' | 'degraded' | 'restored' | 'released' | 'missed';
  readonly subscription: SubscriptionListing;
}

/** A reservation that doesn't fit. The message names the bottleneck. */
export class AdmissionRefusal extends Error {
  override readonly name = 'AdmissionRefusal';
}

interface Own {
  readonly reservation: Reservation;
  readonly consumer: TimedConsumer;
  /** Runs while further misses wait for their event. */
  missTimer?: Timer | undefined;
}

/** This broker's subscriptions with a contract, and its part in those of the others. */
export class Qos implements ReservationHost {
  readonly events = new Signal<QosEvent>();
  readonly demands: ReservedDemands;
  readonly runtime: Runtime;
  readonly mesh: Mesh;
  readonly announcer: Announcer;
  private readonly federation: RunningFederation;
  private readonly books: Books;
  private readonly own = new Map<number, Own>();
  private readonly subscriptions: (() => void)[];
  private lastId = 0;
  private review: { readonly timer: Timer; readonly atMs: number } | undefined;

  constructor({ runtime, mesh, federation, store }: QosOptions) {
    const { clock } = runtime;
    this.runtime = runtime;
    this.mesh = mesh;
    this.federation = federation;
    this.books = new Books(clock, mesh);
    this.demands = new ReservedDemands(mesh, this.books);
    this.announcer = new Announcer(clock, mesh, () =>
      Array.from(this.own, ([id, { consumer }]) => consumer.tally.figures(id)),
    );
    const enforcer = new Enforcer({ clock, mesh, federation, store });
    const reviewSoon = (): void => this.reviewAfter(REVIEW_PAUSE_MS);
    this.books.changed.on(() => enforcer.follow(this.books.all()));
    this.announcer.renewed.on((broker) => {
      for (const { reservation } of this.own.values()) reservation.doubt(broker);
    });
    this.subscriptions = [
      ...[this.books.changed, this.announcer.renewed, mesh.changed].map((signal) => signal.on(reviewSoon)),
      federation.catalog.queues.changed.on(({ item }) => {
        for (const { reservation } of this.own.values()) if (reservation.entry.key === item.key) reviewSoon();
      }),
    ];
  }

  /** Rejects with an `AdmissionRefusal`, a `ContractError` or the queue's own refusal, and then nothing is left. */
  async subscribe(subscriber: Subscriber): Promise<Subscription> {
    const { record, contract, consumerTag, user, sink, options } = subscriber;
    const deadlineQueue = (subscriber.deadlineQueue ?? subscriber.lineup) as DeadlineQueue;
    const { vhost, name: queue } = record.definition;
    const origins = this.originsOf(contract);
    this.checkCount(contract);
    const id = ++this.lastId;
    const request = { id, key: record.key, vhost, queue, consumerTag, user, contract, origins };
    const reservation = new Reservation(this, record, request);
    const host = {
      runtime: this.runtime,
      deadlineQueue,
      isDegraded: () => reservation.entry.state === 'degraded',
      missed: () => this.reportMisses(own),
      ended: () => this.end(own),
    };
    const own: Own = { reservation, consumer: new TimedConsumer(host, contract, sink) };
    this.own.set(id, own);
    this.announcer.want(true);
    try {
      const door = this.federation.queue(record);
      // This waits through a recovery.
      if (!reservation.hasHome) await door.status();
      const objection = await reservation.admit();
      if (objection !== undefined) throw new AdmissionRefusal(objection);
      const { deadlineMs, late, periodMs, sample } = contract;
      const timing = { deadlineMs, late, samplePeriodMs: sample ? periodMs : 0 };
      const exclusive = options.exclusive || contract.class === 'hard';
      own.consumer.subscription = await door.consume(own.consumer, { ...options, exclusive, timing });
    } catch (error) {
      await this.end(own);
      throw error;
    }
    await reservation.start(this.books.all());
    return own.consumer;
  }

  /** Those of every reachable broker. */
  async list(): Promise<SubscriptionListing[]> {
    const figures = await this.books.figures();
    return this.books
      .all()
      .filter(({ state }) => state !== 'pending')
      .map((entry) =>
        listingOf(
          this.mesh,
          entry,
          figures.get(entry.subscriber)?.find(({ id }) => id === entry.id),
        ),
      );
  }

  turned({ entry }: Reservation, before: Entry['state']): void {
    const own = this.own.get(entry.id) as Own;
    const { queue, vhost, reason } = entry;
    if (entry.state === 'degraded')
      this.runtime.log.warn({ vhost, queue, reason }, 'a subscription is degraded');
    this.announce(
      entry.state === 'degraded' ? 'degraded' : before === 'pending' ? 'admitted' : 'restored',
      own,
    );
  }

  stop(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
    this.review?.timer.cancel();
    for (const own of this.own.values()) void this.end(own);
    this.announcer.stop();
    this.books.stop();
  }

  /** Each class has a count of its own, as those that need no permission mustn't crowd out the others. */
  private checkCount({ class: kind }: Contract): void {
    const alike = [...this.own.values()].filter(
      ({ reservation }) => reservation.entry.contract.class === kind,
    );
    if (alike.length >= MOST_SUBSCRIPTIONS)
      throw new AdmissionRefusal(
        `this broker has ${MOST_SUBSCRIPTIONS} ${kind} subscriptions with a deadline, its limit`,
      );
  }

  private originsOf({ from, class: kind }: Contract): BrokerId[] {
    const { mesh } = this;
    if (from.length === 0) return [mesh.self.id];
    return from.map((name) => {
      const named = mesh.members().filter((member) => member.name === name);
      const member = named.find(({ id }) => mesh.reachable(id)) ?? named[0];
      if (member === undefined)
        throw new ContractError(
          'x-qos-from',
          `expected names of brokers, and none is called '${name.slice(0, 64)}'`,
        );
      if (kind === 'hard' && !mesh.reachable(member.id))
        throw new AdmissionRefusal(`${name}, of x-qos-from, is unreachable`);
      return member.id;
    });
  }

  private async end(own: Own): Promise<void> {
    const { entry } = own.reservation;
    if (!this.own.delete(entry.id)) return;
    own.missTimer?.cancel();
    if (entry.state !== 'pending') this.announce('released', own);
    await own.reservation.release();
    if (this.own.size === 0) this.announcer.want(false);
  }

  private reportMisses(own: Own): void {
    if (own.missTimer !== undefined) return;
    const { clock } = this.runtime;
    const { tally } = own.consumer;
    // Not from inside a delivery, and so not before the rest of this turn's misses.
    own.missTimer = clock.after(0, () => {
      const reported = tally.missed;
      own.missTimer = clock.after(MISS_EVENT_MS, () => {
        own.missTimer = undefined;
        if (tally.missed > reported) this.reportMisses(own);
      });
      this.announce('missed', own);
    });
  }

  private announce(kind: QosEvent['kind'], { reservation: { entry }, consumer }: Own): void {
    const booked = { ...entry, subscriber: this.mesh.self.id };
    this.events.emit({ kind, subscription: listingOf(this.mesh, booked, consumer.tally.figures(entry.id)) });
  }

  private reviewAfter(delayMs: number): void {
    const { clock } = this.runtime;
    const atMs = clock.now() + delayMs;
    if (this.own.size === 0 || (this.review !== undefined && this.review.atMs <= atMs)) return;
    this.review?.timer.cancel();
    const timer = clock.after(delayMs, () => {
      this.review = undefined;
      const booked = this.books.all();
      // Where not all fit, the leanest go first, and so the most are kept.
      const rateOf = ({ entry: { contract } }: Reservation): number =>
        contract.bytes / (contract.periodMs || 1);
      const all = Array.from(this.own.values(), ({ reservation }) => reservation);
      for (const reservation of all.sort((a, b) => rateOf(a) - rateOf(b)))
        void reservation.review(booked).then((again) => again && this.reviewAfter(SECOND_LOOK_MS));
    });
    this.review = { timer, atMs };
  }
}
