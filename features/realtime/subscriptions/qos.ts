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
  ReservationTable,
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

/** The limit for one broker's clients, in each class. It is low because the whole site is told of each subscription. */
const MAX_SUBSCRIPTIONS = 256;
const REVIEW_PAUSE_MS = 20;
const REVIEW_RETRY_MS = 250;
/** A subscription's missed deadlines cause at most one event in this time. */
const MISS_EVENT_MS = 1000;

interface QosOptions extends Pick<EnforcerParts, 'store'> {
  readonly runtime: Runtime;
  readonly mesh: Mesh;
  readonly federation: RunningFederation;
}

interface SubscribeRequest {
  readonly record: QueueRecord;
  readonly contract: Contract;
  readonly consumerTag: string;
  readonly user: string;
  readonly deadlineQueue: DeadlineQueue;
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

interface LocalSubscription {
  readonly reservation: Reservation;
  readonly consumer: TimedConsumer;
  /** Set while further misses wait for the next event. */
  missTimer?: Timer | undefined;
}

/** Admits, reviews and lists this broker's subscriptions, and enforces the reservations of all brokers here. */
export class Qos implements ReservationHost {
  readonly events = new Signal<QosEvent>();
  readonly demands: ReservedDemands;
  readonly runtime: Runtime;
  readonly mesh: Mesh;
  readonly announcer: Announcer;
  private readonly federation: RunningFederation;
  private readonly table: ReservationTable;
  private readonly own = new Map<number, LocalSubscription>();
  private readonly unsubscribers: (() => void)[];
  private lastId = 0;
  private review: { readonly timer: Timer; readonly atMs: number } | undefined;

  constructor({ runtime, mesh, federation, store }: QosOptions) {
    const { clock } = runtime;
    this.runtime = runtime;
    this.mesh = mesh;
    this.federation = federation;
    this.table = new ReservationTable(clock, mesh);
    this.demands = new ReservedDemands(mesh, this.table);
    this.announcer = new Announcer(clock, mesh, () =>
      Array.from(this.own, ([id, { consumer }]) => consumer.stats.figures(id)),
    );
    const enforcer = new Enforcer({ clock, mesh, federation, store });
    const reviewSoon = (): void => this.reviewAfter(REVIEW_PAUSE_MS);
    this.table.changed.on(() => enforcer.follow(this.table.all()));
    this.announcer.renewed.on((broker) => {
      for (const { reservation } of this.own.values()) reservation.invalidate(broker);
    });
    this.unsubscribers = [
      ...[this.table.changed, this.announcer.renewed, mesh.changed].map((signal) => signal.on(reviewSoon)),
      federation.catalog.queues.changed.on(({ item }) => {
        if (this.reservations().some(({ entry }) => entry.key === item.key)) reviewSoon();
      }),
    ];
  }

  /** Rejects with an `AdmissionRefusal`, a `ContractError` or a `QueueRefusal`, and then leaves nothing reserved. */
  async subscribe(subscriber: SubscribeRequest): Promise<Subscription> {
    const { record, contract, consumerTag, user, deadlineQueue, sink, options } = subscriber;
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
    const own: LocalSubscription = { reservation, consumer: new TimedConsumer(host, contract, sink) };
    this.own.set(id, own);
    try {
      const proxy = this.federation.queue(record);
      // If the home is lost, asking for the status waits until recovery has found a new one.
      if (!reservation.hasHome) await proxy.status();
      const objection = await reservation.admit();
      if (objection !== undefined) throw new AdmissionRefusal(objection);
      const { deadlineMs, late, periodMs, sample } = contract;
      const timing = { deadlineMs, late, samplePeriodMs: sample ? periodMs : 0 };
      const exclusive = options.exclusive || contract.class === 'hard';
      own.consumer.subscription = await proxy.consume(own.consumer, { ...options, exclusive, timing });
    } catch (error) {
      await this.end(own);
      throw error;
    }
    await reservation.activate(this.table.all());
    return own.consumer;
  }

  /** Lists the subscriptions that involve this site. */
  async list(isAsked: (broker: BrokerId) => boolean = () => true): Promise<SubscriptionListing[]> {
    const figures = await this.table.figures(isAsked);
    const started = this.table.all().filter(({ state }) => state !== 'pending');
    return started.map((entry) => {
      const counts = figures.get(entry.subscriber)?.find(({ id }) => id === entry.id);
      return listingOf(this.mesh, entry, counts);
    });
  }

  stateChanged({ entry }: Reservation, before: Entry['state']): void {
    const own = this.own.get(entry.id) as LocalSubscription;
    const { queue, vhost, reason } = entry;
    if (entry.state !== 'degraded') return this.announce(before === 'pending' ? 'admitted' : 'restored', own);
    this.runtime.log.warn({ vhost, queue, reason }, 'a subscription is degraded');
    this.announce('degraded', own);
  }

  stop(): void {
    for (const unsubscribe of this.unsubscribers) unsubscribe();
    this.review?.timer.cancel();
    for (const own of this.own.values()) void this.end(own);
    this.announcer.stop();
    this.table.stop();
  }

  /** Each class is counted separately, so that best-effort ones, which need no permission, can't crowd out others. */
  private checkCount({ class: kind }: Contract): void {
    const alike = this.reservations().filter(({ entry }) => entry.contract.class === kind);
    const limit = `this broker has ${MAX_SUBSCRIPTIONS} ${kind} subscriptions with a deadline, its limit`;
    if (alike.length >= MAX_SUBSCRIPTIONS) throw new AdmissionRefusal(limit);
  }

  private reservations(): Reservation[] {
    return Array.from(this.own.values(), ({ reservation }) => reservation);
  }

  private originsOf({ from, class: kind }: Contract): BrokerId[] {
    const { mesh } = this;
    if (from.length === 0) return [mesh.self.id];
    return from.map((name) => {
      const named = mesh.members().filter((member) => member.name === name);
      const member = named.find(({ id }) => mesh.reachable(id)) ?? named[0];
      const unknown = `expected names of brokers, and none is called '${name.slice(0, 64)}'`;
      if (member === undefined) throw new ContractError('x-qos-from', unknown);
      if (kind === 'hard' && !mesh.reachable(member.id))
        throw new AdmissionRefusal(`${name}, of x-qos-from, is unreachable`);
      return member.id;
    });
  }

  private async end(own: LocalSubscription): Promise<void> {
    const { entry } = own.reservation;
    if (!this.own.delete(entry.id)) return;
    own.missTimer?.cancel();
    if (entry.state !== 'pending') this.announce('released', own);
    await own.reservation.release();
  }

  private reportMisses(own: LocalSubscription): void {
    if (own.missTimer !== undefined) return;
    const { clock } = this.runtime;
    const { stats } = own.consumer;
    // The event is deferred to keep it out of the delivery, and to include the other misses of this turn.
    own.missTimer = clock.after(0, () => {
      const reported = stats.missed;
      own.missTimer = clock.after(MISS_EVENT_MS, () => {
        own.missTimer = undefined;
        if (stats.missed > reported) this.reportMisses(own);
      });
      this.announce('missed', own);
    });
  }

  private announce(kind: QosEvent['kind'], { reservation: { entry }, consumer }: LocalSubscription): void {
    const entries = { ...entry, subscriber: this.mesh.self.id };
    this.events.emit({ kind, subscription: listingOf(this.mesh, entries, consumer.stats.figures(entry.id)) });
  }

  private reviewAfter(delayMs: number): void {
    const { clock } = this.runtime;
    const atMs = clock.now() + delayMs;
    if (this.own.size === 0 || (this.review !== undefined && this.review.atMs <= atMs)) return;
    this.review?.timer.cancel();
    const timer = clock.after(delayMs, () => {
      this.review = undefined;
      const entries = this.table.all();
      // If not all reservations fit, reviewing those with the lowest rate first keeps the largest number.
      const rateOf = ({ entry: { contract } }: Reservation): number =>
        contract.bytes / (contract.periodMs || 1);
      for (const reservation of this.reservations().sort((a, b) => rateOf(a) - rateOf(b)))
        void reservation.review(entries).then((again) => again && this.reviewAfter(REVIEW_RETRY_MS));
    });
    this.review = { timer, atMs };
  }
}
