import type { Runtime, Signal } from '../runtime/index.ts';
import type { BrokerId, Topology } from '../topology/index.ts';
import { type Answer, Arbitrator } from './arbitrator.ts';
import { Census, type Watch } from './watcher-query.ts';
import type { Context, Sighting } from './context.ts';
import { Courier } from './messenger.ts';
import type { Entities } from './entities.ts';
import { Journal } from './journal.ts';
import type { Message } from './messages.ts';
import type { Mode } from './mode.ts';
import { Outage } from './outage.ts';
import type { Demands } from './plan/packing.ts';
import type { RecoveryRecord } from './record.ts';
import { Alarm } from './timers.ts';
import type { Will } from './will/will.ts';
import { WillKeeper } from './will/will-keeper.ts';
import { WillWriter } from './will/will-writer.ts';

export interface Recovery {
  /** The federation's latest recoveries, the oldest first. */
  records(): RecoveryRecord[];
  /** How many ms ago the recovery with this id ended. */
  ageOf(id: string): number | undefined;
  /** Asks the brokers who watches them. Never rejects. */
  watches(): Promise<ReadonlyMap<BrokerId, Watch>>;
  /** Fires on the one broker that carried a recovery out. */
  readonly recorded: Signal<RecoveryRecord>;
  stop(): void;
}

export interface RecoveryOptions {
  readonly runtime: Runtime;
  readonly topology: Topology;
  readonly entities: Entities;
  readonly demands?: Demands | undefined;
  /** Whether this broker proposes for what its clients need when the watchers don't. */
  readonly backstop: boolean;
}

/** A link that failed longer ago than this was routed around, and says nothing about a later loss. */
const SIGHTING_LIFE_MS = 5000;

const NO_NEEDS: ReadonlySet<string> = new Set();

/**
 * One broker's part in recovery: author of a will, watcher, arbitrator and backstop. Events only ask for a
 * review, which compares what is with what should be, so none can be missed or come in the wrong order.
 */
export class RecoveryAgent implements Recovery {
  readonly recorded: Signal<RecoveryRecord>;
  private readonly context: Context;
  private readonly writer: WillWriter;
  private readonly arbitrator: Arbitrator;
  private readonly census: Census;
  private readonly alarm: Alarm;
  private readonly outages = new Map<BrokerId, Outage>();
  private readonly sightings = new Map<BrokerId, Sighting>();
  private readonly unsubscribe: (() => void)[];
  private reviewDue = false;
  private topologyChanged = true;
  private stopped = false;

  constructor({ runtime, topology, entities, demands, backstop }: RecoveryOptions, mode: Mode) {
    const { clock } = runtime;
    const wills = new WillKeeper(clock, topology);
    const courier = new Courier(clock, topology, wills);
    const journal = new Journal(clock, topology, courier);
    this.context = {
      runtime,
      topology,
      entities,
      demands,
      backstop,
      mode,
      wills,
      courier,
      journal,
      sawFail: (id) => this.outages.get(id)?.sighting !== undefined,
      adopt: (id) => {
        if (this.outages.get(id)?.adopt()) this.wake();
      },
      wake: () => this.wake(),
    };
    this.recorded = journal.recorded;
    this.writer = new WillWriter(clock, topology, entities, mode);
    this.census = new Census(clock, topology, courier, () => this.writer.head);
    this.arbitrator = new Arbitrator({
      steady: () => topology.steady,
      roundTripMs: (id) => topology.distance(id)?.ms,
      hasMoved: (key, epoch) => (entities.find(key)?.epoch ?? epoch) > epoch,
    });
    this.alarm = new Alarm(clock, () => this.wake());
    this.unsubscribe = this.subscribe();
    this.onTopologyChanged();
    this.writer.entitiesChanged();
  }

  records(): RecoveryRecord[] {
    return this.context.journal.records();
  }

  ageOf(id: string): number | undefined {
    return this.context.journal.ageOf(id);
  }

  watches(): Promise<ReadonlyMap<BrokerId, Watch>> {
    return this.census.take();
  }

  /** The will that this broker keeps for another. */
  willOf(author: BrokerId): Will | undefined {
    return this.context.wills.get(author);
  }

  stop(): void {
    this.stopped = true;
    for (const off of this.unsubscribe) off();
    this.alarm.set(undefined);
    this.writer.stop();
    this.context.courier.stop();
  }

  private subscribe(): (() => void)[] {
    const { runtime, topology, entities, wills, courier, journal } = this.context;
    return [
      topology.suspected.on((suspicion) => {
        this.sightings.set(suspicion.broker, { ...suspicion, atMs: runtime.clock.now() });
      }),
      topology.lost.on((id) => {
        wills.reachabilityChanged(id);
        for (const outage of this.outages.values()) outage.hurry();
        this.onTopologyChanged();
      }),
      topology.found.on((id) => {
        wills.reachabilityChanged(id);
        this.close(id);
        journal.offerTo(id);
      }),
      topology.changed.on(() => this.onTopologyChanged()),
      entities.changed.on(() => {
        this.writer.entitiesChanged();
        this.wake();
      }),
      wills.changed.on(() => this.wake()),
      courier.received.on(({ from, message }) => this.receive(from, message)),
    ];
  }

  private onTopologyChanged(): void {
    this.topologyChanged = true;
    this.writer.topologyChanged();
    this.wake();
  }

  private receive(from: BrokerId, message: Message): void {
    const { runtime, topology, courier } = this.context;
    if (message.type === 'proposal') {
      this.answer(this.arbitrator.receive(from, message.proposal, runtime.clock.now()));
    } else if (message.type === 'verdict') {
      this.outages.get(message.verdict.failed)?.attempt?.hear(from, message.verdict);
    } else if (message.type === 'askDistances') {
      const distances = Array.from(topology.distanceVector(), ([to, { hops, ms }]) => ({ to, hops, ms }));
      courier.send(from, { type: 'distances', distances });
    } else if (message.type === 'distances') {
      const vector = new Map(message.distances.map((distance) => [distance.to, distance]));
      for (const outage of this.outages.values()) outage.attempt?.survey.take(from, vector);
    } else if (message.type === 'link') {
      topology.link(message.to);
    }
    this.wake();
  }

  private answer(answers: readonly Answer[]): void {
    for (const { to, verdict } of answers) this.context.courier.send(to, { type: 'verdict', verdict });
  }

  private wake(): void {
    if (this.reviewDue || this.stopped) return;
    this.reviewDue = true;
    this.context.runtime.clock.defer(() => {
      this.reviewDue = false;
      if (!this.stopped) this.review();
    });
  }

  private review(): void {
    const { runtime, topology } = this.context;
    this.answer(this.arbitrator.review(runtime.clock.now()));
    const deadlinesMs = [this.arbitrator.deadlineMs];
    if (topology.steady) {
      if (this.topologyChanged) this.listOutages();
      const needs = this.needsByHome();
      for (const home of needs.keys()) this.open(home);
      for (const [id, outage] of this.outages) deadlinesMs.push(outage.advance(needs.get(id) ?? NO_NEEDS));
    } else {
      // What this broker saw may be its own fault. Once it is steady, every wait starts anew.
      this.outages.clear();
      this.sightings.clear();
    }
    this.topologyChanged = !topology.steady;
    const dueMs = deadlinesMs.filter((atMs) => atMs !== undefined);
    this.alarm.set(dueMs.length === 0 || this.stopped ? undefined : Math.min(...dueMs));
  }

  private listOutages(): void {
    const { topology, entities, wills } = this.context;
    for (const { id } of topology.members()) this.open(id);
    for (const id of this.outages.keys()) {
      if (topology.member(id) !== undefined || entities.load(id) > 0) continue;
      this.close(id);
      wills.drop(id);
    }
  }

  private needsByHome(): Map<BrokerId, Set<string>> {
    const needs = new Map<BrokerId, Set<string>>();
    for (const { key, home } of this.context.entities.needed()) {
      needs.set(home, (needs.get(home) ?? new Set<string>()).add(key));
    }
    return needs;
  }

  private open(id: BrokerId): void {
    const { runtime, topology } = this.context;
    if (topology.reachable(id) || this.outages.has(id)) return;
    const sighting = this.sightings.get(id);
    const fresh = sighting !== undefined && runtime.clock.now() - sighting.atMs < SIGHTING_LIFE_MS;
    this.outages.set(id, new Outage(this.context, id, fresh ? sighting : undefined));
  }

  private close(id: BrokerId): void {
    this.outages.delete(id);
    this.sightings.delete(id);
    this.arbitrator.forget(id);
  }
}
