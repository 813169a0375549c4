import { oncePerTurn, type Runtime, type Signal, Throttle, type Timer } from '../runtime/index.ts';
import type { BrokerId, Topology } from '../topology/index.ts';
import { type Answer, Arbitrator } from './arbitrator.ts';
import { type Watch, WatcherQuery } from './watcher-query.ts';
import { Messenger } from './messenger.ts';
import type { Entities } from './entities.ts';
import { RecoveryHistory } from './history.ts';
import type { Message } from './messages.ts';
import type { Mode } from './mode.ts';
import { Outage, type OutageParts, type TimedSuspicion } from './outage.ts';
import type { Demands } from './plan/index.ts';
import type { RecoveryRecord } from './record.ts';
import { type Will, WillKeeper, WillWriter } from './will/index.ts';

export interface Recovery {
  /** This site's latest recoveries, the oldest first. */
  records(): RecoveryRecord[];
  /** How many ms ago the recovery with this id ended. */
  ageOf(id: string): number | undefined;
  /** Asks this site's brokers who watches them. Never rejects. */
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

/** A suspicion older than this is ignored: that link was routed around, and says nothing about a later loss. */
const SUSPICION_LIFE_MS = 5000;

/** A review takes time in proportion to the entities without a home. Their changes cause one at most every 1 ms for so many. */
const ENTITIES_PER_MS = 100;

const NO_NEEDS: ReadonlySet<string> = new Set();

/**
 * One broker's part in recovery, as the author of a will, a watcher, an arbitrator and the backstop. Events only
 * schedule a `review`, which acts on the present state, so that their order doesn't matter and none can be missed.
 */
export class RecoveryAgent implements Recovery {
  readonly recorded: Signal<RecoveryRecord>;
  private readonly parts: OutageParts;
  private readonly writer: WillWriter;
  private readonly arbitrator: Arbitrator;
  private readonly watcherQuery: WatcherQuery;
  private readonly wake: () => void;
  private readonly entitiesJob: Throttle;
  private readonly outages = new Map<BrokerId, Outage>();
  private readonly suspicions = new Map<BrokerId, TimedSuspicion>();
  private readonly unsubscribe: (() => void)[];
  private timer: Timer | undefined;
  private topologyChanged = true;
  private stopped = false;

  constructor(options: RecoveryOptions, mode: Mode) {
    const { topology, entities } = options;
    const { clock } = options.runtime;
    const wills = new WillKeeper(clock, topology);
    const messenger = new Messenger(clock, topology, wills);
    const history = new RecoveryHistory(clock, topology, messenger);
    const sawFail = (id: BrokerId): boolean => this.outages.get(id)?.suspicion !== undefined;
    const wake = oncePerTurn(clock, () => this.review());
    const adopt = (id: BrokerId): void => {
      if (this.outages.get(id)?.adopt()) wake();
    };
    this.parts = { ...options, mode, wills, messenger, history, sawFail, adopt, wake };
    this.wake = wake;
    this.entitiesJob = new Throttle(
      clock,
      () => this.review(),
      () => ({ burst: 1, intervalMs: Math.floor(this.homeless / ENTITIES_PER_MS) }),
    );
    this.recorded = history.recorded;
    this.writer = new WillWriter(clock, topology, entities, mode);
    this.watcherQuery = new WatcherQuery(clock, topology, messenger, () => this.writer.head);
    this.arbitrator = new Arbitrator({
      steady: () => topology.steady,
      roundTripMs: (id) => topology.distance(id)?.ms,
      hasMoved: (key, epoch) => (entities.find(key)?.epoch ?? epoch) > epoch,
    });
    this.unsubscribe = this.subscribe();
    this.onTopologyChanged();
    this.writer.entitiesChanged();
  }

  records(): RecoveryRecord[] {
    return this.parts.history.records();
  }

  ageOf(id: string): number | undefined {
    return this.parts.history.ageOf(id);
  }

  watches(): Promise<ReadonlyMap<BrokerId, Watch>> {
    return this.watcherQuery.take();
  }

  /** The will that this broker keeps for another. */
  willOf(author: BrokerId): Will | undefined {
    return this.parts.wills.get(author);
  }

  stop(): void {
    this.stopped = true;
    for (const off of this.unsubscribe) off();
    this.timer?.cancel();
    this.parts.mode.stop?.();
    this.entitiesJob.stop();
    this.writer.stop();
    this.parts.messenger.stop();
  }

  private get homeless(): number {
    return Array.from(this.outages.keys()).reduce((sum, id) => sum + this.parts.entities.load(id), 0);
  }

  private subscribe(): (() => void)[] {
    const { runtime, topology, entities, wills, messenger, history } = this.parts;
    return [
      topology.suspected.on((suspicion) => {
        this.suspicions.set(suspicion.broker, { ...suspicion, atMs: runtime.clock.now() });
      }),
      topology.lost.on((id) => {
        wills.reachabilityChanged(id);
        for (const outage of this.outages.values()) outage.hurry();
        this.onTopologyChanged();
      }),
      topology.found.on((id) => {
        wills.reachabilityChanged(id);
        this.close(id);
        history.offerTo(id);
      }),
      topology.changed.on(() => this.onTopologyChanged()),
      entities.changed.on(() => {
        this.writer.entitiesChanged();
        this.entitiesJob.request();
      }),
      wills.changed.on(this.wake),
      messenger.received.on(({ from, message }) => this.receive(from, message)),
    ];
  }

  private onTopologyChanged(): void {
    this.topologyChanged = true;
    this.writer.topologyChanged();
    this.wake();
  }

  private receive(from: BrokerId, message: Message): void {
    const { runtime, topology, messenger } = this.parts;
    if (message.type === 'proposal') {
      this.answer(this.arbitrator.receive(from, message.proposal, runtime.clock.now()));
    } else if (message.type === 'verdict') {
      this.outages.get(message.verdict.failed)?.attempt?.hear(from, message.verdict);
    } else if (message.type === 'askDistances') {
      const distances = Array.from(topology.distanceVector(), ([to, { hops, ms }]) => ({ to, hops, ms }));
      messenger.send(from, { type: 'distances', distances });
    } else if (message.type === 'distances') {
      const vector = new Map(message.distances.map((distance) => [distance.to, distance]));
      for (const outage of this.outages.values()) outage.attempt?.survey.take(from, vector);
    } else if (message.type === 'link') {
      topology.link(message.to);
    }
    this.wake();
  }

  private answer(answers: readonly Answer[]): void {
    for (const { to, verdict } of answers) this.parts.messenger.send(to, { type: 'verdict', verdict });
  }

  private review(): void {
    if (this.stopped) return;
    const { runtime, topology } = this.parts;
    this.answer(this.arbitrator.review(runtime.clock.now()));
    const deadlinesMs = [this.arbitrator.deadlineMs];
    if (topology.steady) {
      if (this.topologyChanged) this.listOutages();
      const needs = this.needsByHome();
      for (const home of needs.keys()) this.open(home);
      for (const [id, outage] of this.outages) deadlinesMs.push(outage.advance(needs.get(id) ?? NO_NEEDS));
    } else {
      // The losses may be due to this broker's own stall. Once it is steady, every wait starts again.
      for (const [id, { attempt }] of this.outages) if (!attempt?.isExecuting) this.outages.delete(id);
      this.suspicions.clear();
    }
    this.topologyChanged = !topology.steady;
    this.timer?.cancel();
    const waitMs = Math.min(...deadlinesMs.filter((atMs) => atMs !== undefined)) - runtime.clock.now();
    if (waitMs === Infinity || this.stopped) return;
    // The wait is rounded up to at least 1 ms, since real timers may fire a fraction early.
    this.timer = runtime.clock.after(Math.max(1, Math.ceil(waitMs)), this.wake);
  }

  private listOutages(): void {
    const { topology, entities, wills } = this.parts;
    for (const { id } of topology.members()) this.open(id);
    for (const id of this.outages.keys()) {
      if (topology.member(id) !== undefined || entities.load(id) > 0) continue;
      this.close(id);
      wills.drop(id);
    }
  }

  private needsByHome(): Map<BrokerId, Set<string>> {
    const needs = new Map<BrokerId, Set<string>>();
    for (const { key, home } of this.parts.entities.needed()) {
      needs.set(home, (needs.get(home) ?? new Set<string>()).add(key));
    }
    return needs;
  }

  private open(id: BrokerId): void {
    const { runtime, topology } = this.parts;
    if (topology.reachable(id) || this.outages.has(id)) return;
    const suspicion = this.suspicions.get(id);
    const fresh = suspicion !== undefined && runtime.clock.now() - suspicion.atMs < SUSPICION_LIFE_MS;
    this.outages.set(id, new Outage(this.parts, id, fresh ? suspicion : undefined));
  }

  private close(id: BrokerId): void {
    this.outages.delete(id);
    this.suspicions.delete(id);
    this.arbitrator.forget(id);
  }
}
