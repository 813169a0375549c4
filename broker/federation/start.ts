import { isDeepStrictEqual } from 'node:util';
import { type Runtime, Signal, windowShare } from '../../runtime/index.ts';
import type { Mesh } from '../../topology/index.ts';
import type { Store } from '../store/index.ts';
import type { Catalog, Federation, QueueRules } from './api.ts';
import { SharedCatalog } from './catalog/catalog.ts';
import type { Context } from './parts.ts';
import type { QueueDefinition, QueueRecord, QueueSettings } from './definitions.ts';
import { DiskGate } from './placement/disk-gate.ts';
import { QueueProxies } from './proxy/queue-proxies.ts';
import { BrokerEntities } from './roles/entities.ts';
import { type Apart, Flows } from './flow/flows.ts';
import { SettledGc } from './roles/settled-gc.ts';
import { handOver } from './roles/hand-over.ts';
import { Inspector } from './roles/inspector.ts';
import { Placer } from './placement/placer.ts';
import { type ResourceReading, Resources } from './placement/resources.ts';
import { Roles } from './roles/roles.ts';
import { summon } from './barrier.ts';
import { Scheduler } from './scheduler.ts';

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
  /** The queues, by key, that have a deadline, and so get lanes of their own. */
  setApart(queues: ReadonlyMap<string, Apart>): void;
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
    const settings = knownSettings.get(definition) ?? options.settingsOf(definition, catalog);
    knownSettings.set(definition, settings);
    return settings;
  };
  let rules: QueueRules | undefined;
  const turns = new Scheduler(clock);
  const resources = new Resources(mesh, store, turns);
  const placer: Placer = new Placer({
    mesh,
    turns,
    settingsOf,
    place: (record, to) => catalog.place(record, to),
    lackingBytes: (record, broker) => roles.lackingBytes(record, broker),
  });
  const firstHolders = placer.firstHolders.bind(placer);
  const catalog: SharedCatalog = new SharedCatalog({ mesh, store, turns, random, log, firstHolders });
  const flows = new Flows(mesh, turns, (flow, first) => roles.accept(flow, first));
  const parts = { mesh, store, catalog, flows, placer, turns, random, log, settingsOf, rules: () => rules };
  const context: Context = {
    ...parts,
    self: mesh.self.id,
    windowShare: windowShare(options.maxMemoryBytes),
    resources,
    gate: new DiskGate(mesh, store, resources),
    reconsider: (key) => roles.reconsider(key),
    isOffered: (key) => roles.get(key)?.donor?.isWaiting === true,
  };

  const entitiesChanged = new Signal();
  const noteChange = turns.batch(() => entitiesChanged.emit());
  const doors = new QueueProxies(context, noteChange);
  const roles: Roles = new Roles(context, doors, noteChange);
  for (const names of [catalog.exchanges, catalog.queues]) {
    names.changed.on(({ item }) => {
      roles.reconsider(item.key);
      noteChange();
    });
  }
  store.damaged.on((key) => turns.soon(() => roles.get(key)?.repair()));
  store.aged.on(() => {
    for (const role of roles.all()) role.age();
  });
  catalog.buried.on((key) => roles.reconsider(key));
  const reconsiderAll = turns.batch(() => roles.reconsiderAll());
  for (const signal of [mesh.changed, mesh.found, mesh.lost, placer.changed]) signal.on(reconsiderAll);
  catalog.valueChanged.on(() => {
    knownSettings = new WeakMap();
    reconsiderAll();
  });
  const forgetter = new SettledGc(context, roles);
  catalog.farewellChanged.on((farewell) => forgetter.heed(farewell));
  for (const signal of [mesh.found, mesh.lost]) signal.on(() => forgetter.plan());
  void catalog.caughtUp.then(() => {
    roles.start();
    forgetter.plan();
  });

  return {
    self: { broker: mesh.self.id, boot: mesh.self.boot },
    catalog,
    useRules(given) {
      rules = given;
      reconsiderAll();
    },
    entities: new BrokerEntities(context, roles, doors, entitiesChanged),
    inspector: new Inspector(context, roles),
    queue: (record) => doors.to(record),
    flooded: (records, count) => doors.flooded(records, count),
    isAlive: (record) => isAlive(mesh, record),
    summon: (summons) => summon(context, summons),
    discard: (record) => catalog.deleteQueue(record),
    unconfirmedBytes: () => doors.outboxes.bytes,
    setResources: (reading) => resources.update(reading),
    setApart(queues) {
      const before = flows.apart;
      flows.apart = queues;
      for (const key of new Set([...before.keys(), ...queues.keys()]))
        if (!isDeepStrictEqual(before.get(key), queues.get(key))) roles.reconsider(key);
    },
    handOver: () => handOver(context, roles),
    stop() {
      turns.stop();
      roles.stop();
    },
  };
}
