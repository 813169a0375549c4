/** Constructs one broker's part of the federation, and connects its objects' signals to each other. */
import { isDeepStrictEqual } from 'node:util';
import { type Runtime, Signal, windowShare } from '../../runtime/index.ts';
import type { Mesh } from '../../topology/index.ts';
import type { Store } from '../store/index.ts';
import type { Catalog, Federation } from './api.ts';
import { SharedCatalog } from './catalog/index.ts';
import type { QueueDefinition, QueueRecord, QueueSettings } from './definitions.ts';
import {
  BacklogGaps,
  DiskGate,
  Homing,
  Outboxes,
  Placer,
  type ResourceReading,
  Resources,
} from './placement/index.ts';
import { QueueProxies } from './proxy/index.ts';
import { BrokerEntities, handOver, Inspector, Roles, SettledGc } from './roles/index.ts';
import { type DedicatedLanes, Flows } from './flow/index.ts';
import { openBarrier } from './barrier.ts';
import { KEEP_ALL, outboxSettings } from './outbox.ts';
import { TaskScheduler } from './scheduler.ts';

export interface FederationOptions {
  readonly runtime: Runtime;
  readonly mesh: Mesh;
  readonly store: Store;
  /** The broker's memory limit. Below 1 GiB, the windows shrink in proportion. */
  readonly maxMemoryBytes?: number;
  readonly settingsOf: (definition: QueueDefinition, catalog: Catalog) => QueueSettings;
}

export interface RunningFederation extends Federation {
  readonly entities: BrokerEntities;
  readonly inspector: Inspector;
  /** Moves this broker's entities and copies to others, within a bounded wait. Mark the broker as draining first. */
  handOver(): Promise<void>;
  /** The memory that this broker's publishes take until their queues confirm them. */
  unconfirmedBytes(): number;
  /** To be called after each look at the disk and memory, and at least once a second during an alarm. */
  setResources(reading: ResourceReading): void;
  /** Names the queues, by key, that get lanes of their own because their subscribers have deadlines. */
  setDedicatedLanes(queues: ReadonlyMap<string, DedicatedLanes>): void;
  /** Ends all work. Stop the topology and close the store afterwards. */
  stop(): void;
}

function isAlive(mesh: Mesh, { definition: { owner } }: QueueRecord): boolean {
  return (
    owner === undefined || (mesh.reachable(owner.broker) && mesh.member(owner.broker)?.boot === owner.boot)
  );
}

export function startFederation(options: FederationOptions): RunningFederation {
  const { mesh, store } = options;
  const { clock, random, log } = options.runtime;
  let knownSettings = new WeakMap<QueueDefinition, QueueSettings>();
  const settingsOf = (definition: QueueDefinition): QueueSettings => {
    if (definition.target !== undefined) {
      const queue = catalog.queues.find(definition.target);
      return queue === undefined ? KEEP_ALL : outboxSettings(settingsOf(queue.definition));
    }
    const settings = knownSettings.get(definition) ?? options.settingsOf(definition, catalog);
    knownSettings.set(definition, settings);
    return settings;
  };
  const scheduler = new TaskScheduler(clock);
  const resources = new Resources(mesh, store, scheduler);
  const gaps = new BacklogGaps(store);
  const placer: Placer = new Placer({
    mesh,
    scheduler,
    settingsOf,
    place: (record, to, adopts) => catalog.place(record, to, adopts),
    gaps,
  });
  const firstHolders = placer.firstHolders.bind(placer);
  const catalog: SharedCatalog = new SharedCatalog({ mesh, store, scheduler, random, log, firstHolders });
  const share = windowShare(options.maxMemoryBytes);
  const flows = new Flows(
    mesh,
    scheduler,
    (flow, first) => roles.accept(flow, first),
    share,
    (neighbour, message) => catalog.sendAheadOf(message, neighbour),
  );
  const parts = {
    ...{ mesh, store, catalog, flows, placer, gaps, scheduler, random, log, settingsOf },
    self: mesh.self.id,
    windowShare: share,
    resources,
    gate: new DiskGate(mesh, store, resources),
    recheck: new Signal<string>(),
    homing: new Homing({ mesh, catalog, placer, scheduler, settingsOf }),
    outboxes: new Outboxes({ mesh, catalog, placer, settingsOf }),
  };

  const entitiesChanged = new Signal();
  const noteChange = scheduler.batch(() => entitiesChanged.emit());
  const proxies = new QueueProxies(parts, noteChange);
  const roles: Roles = new Roles(parts, proxies, noteChange);
  for (const names of [catalog.exchanges, catalog.queues, catalog.outboxes]) {
    names.changed.on(({ item }) => {
      roles.reconsider(item.key);
      noteChange();
    });
  }
  placer.wantsRepair.on((key) => roles.reconsider(key));
  store.damaged.on((key) => scheduler.soon(() => roles.get(key)?.repair()));
  store.aged.on(() => {
    for (const role of roles.all()) role.age();
  });
  catalog.deletionKnown.on((key) => roles.reconsider(key));
  const reconsiderAll = scheduler.batch(() => roles.reconsiderAll());
  for (const signal of [mesh.changed, mesh.found, mesh.lost, placer.changed]) signal.on(reconsiderAll);
  const applySettings = scheduler.batch(() => roles.reconsiderAll(true));
  catalog.valueChanged.on(() => {
    knownSettings = new WeakMap();
    applySettings();
  });
  const settledGc = new SettledGc(parts, roles);
  catalog.settledMarkerChanged.on((settledMarker) => settledGc.apply(settledMarker));
  for (const signal of [mesh.found, mesh.lost]) signal.on(() => settledGc.plan());

  return {
    self: { broker: mesh.self.id, boot: mesh.self.boot },
    catalog,
    start(rules) {
      void catalog.caughtUp.then(() => {
        roles.start(rules);
        settledGc.plan();
      });
    },
    entities: new BrokerEntities(parts, roles, proxies, entitiesChanged),
    inspector: new Inspector(parts, roles),
    queue: (record) => proxies.to(record),
    overHardLimit: (records, count) => proxies.overHardLimit(records, count),
    isAlive: (record) => isAlive(mesh, record),
    openBarrier: (subject, farPublishersTo) => openBarrier(parts, subject, farPublishersTo),
    discard: (record) => catalog.deleteQueue(record),
    unconfirmedBytes: () => proxies.unconfirmedTotal.bytes,
    setResources(reading) {
      store.setShortOfDisk(reading.isShortOf.disk);
      resources.update(reading);
    },
    setDedicatedLanes(queues) {
      const before = flows.dedicated;
      flows.dedicated = queues;
      for (const key of new Set([...before.keys(), ...queues.keys()]))
        if (!isDeepStrictEqual(before.get(key), queues.get(key))) roles.reconsider(key);
    },
    handOver: () => handOver(parts, roles),
    stop() {
      scheduler.stop();
      roles.stop();
    },
  };
}
