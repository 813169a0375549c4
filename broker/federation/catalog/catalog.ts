import { type Log, type Random, Signal, schema } from '../../../runtime/index.ts';
import type { BrokerId, Mesh } from '../../../topology/index.ts';
import { IdSet, idSetCodec, type Message, type Placement, type ReadonlyIdSet } from '../../model/index.ts';
import type { Store } from '../../store/index.ts';
import type { Catalog, Change } from '../api.ts';
import {
  type AnyRecord,
  type BindingDefinition,
  type ExchangeDefinition,
  type ExchangeRecord,
  exchangeDefinition,
  outboxDefinition,
  type Placed,
  type QueueDefinition,
  type QueueRecord,
  queueDefinition,
} from '../definitions.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { CatalogBindings } from './bindings.ts';
import { catchUp, type NeedOfFarBrokers } from './catch-up.ts';
import { Collections } from './collection.ts';
import { Collector } from './collector.ts';
import { LossGuard } from './loss-guard.ts';
import { Entries, type EntryChange } from './entries.ts';
import { type Entry, Kind, keyOf, partsOf, PROVISIONAL, Tier, tombstone } from './entry.ts';
import { Gossiper } from './gossiper.ts';
import { generationIn, type Named, nameKeyOf, PlacedNames } from './placed-names.ts';
import { type Stranding, strandingCodec, Strandings } from './strandings.ts';
import { rebindIfAutoDeleted } from './rebinder.ts';
import { Rounds } from './rounds.ts';
import { isTemporary, isTemporaryTombstone, TemporaryTombstones } from './temporary.ts';

/** The longest that a flush waits for this broker's own disk. */
const DISK_WAIT_MS = 10_000;

/** A list of a queue's settled ids that every broker is to forget once the list `isCollected`. See `SettledGc`. */
export interface SettledMarker {
  readonly key: string;
  readonly ids: ReadonlyIdSet;
  readonly isCollected: boolean;
}

export interface CatalogParts {
  readonly mesh: Mesh;
  readonly store: Store;
  readonly scheduler: TaskScheduler;
  readonly random: Random;
  readonly log: Log;
  /** Chooses the holders of an exchange or queue that is being declared on this broker. */
  readonly firstHolders: (key: string, queue: QueueDefinition | undefined) => readonly BrokerId[];
}

/** Implements `Catalog`: it presents the replicated entries as exchanges, queues, bindings and values. */
export class SharedCatalog implements Catalog {
  readonly exchanges = new PlacedNames(exchangeDefinition);
  readonly queues = new PlacedNames(queueDefinition);
  readonly outboxes = new PlacedNames(outboxDefinition);
  readonly bindingChanged: Signal<Change<BindingDefinition>>;
  readonly valueChanged = new Signal<{ section: string; name: string }>();
  /** Fires with a deleted queue's key when its deletion marker arrives, or when its deletion becomes certain. */
  readonly deletionKnown = new Signal<string>();
  readonly settledMarkerChanged = new Signal<SettledMarker>();
  readonly caughtUp: Promise<void>;
  readonly strandings = new Strandings();
  readonly lossGuard: LossGuard;
  private readonly self: BrokerId;
  private readonly entries: Entries;
  private readonly bound: CatalogBindings;
  private readonly collections: Collections;
  private readonly gossiper: Gossiper;
  private readonly rounds: Rounds;
  private readonly sections = new Map<string, Map<string, Buffer>>();
  private ownOutboxes = 0;
  private wroteDurable = false;
  private lastSync = Promise.resolve();

  constructor(private readonly parts: CatalogParts) {
    const { mesh, store, scheduler, random, log } = parts;
    this.self = mesh.self.id;
    this.entries = new Entries(store.meta);
    this.bound = new CatalogBindings(this.entries);
    this.bindingChanged = this.bound.changed;
    this.lossGuard = new LossGuard(mesh, store, scheduler);
    this.collections = new Collections(this.self, this.entries, store, this.lossGuard);
    this.entries.isObsolete = (entry) => entry.key.startsWith(Kind.binding) && this.bound.isObsolete(entry);
    this.entries.changed.on((change) => this.apply(change));
    this.gossiper = new Gossiper(mesh, this.entries, this.collections, scheduler, random, log);
    const collector = new Collector(mesh, this.entries, this.collections, this.gossiper, scheduler);
    this.lossGuard.watch(this.gossiper);
    this.lossGuard.ended.on(() => {
      collector.plan();
      for (const key of store.copies.keys()) if (this.find(key) === undefined) this.deletionKnown.emit(key);
    });
    collector.start();
    const isTrusted = (): boolean =>
      !this.lossGuard.isUninformed && !this.gossiper.isResyncing && !this.collections.hasMissedLatest;
    this.rounds = new Rounds(mesh, this.entries, this.collections, scheduler, isTrusted);
    this.rounds.start();
    this.gossiper.compared.on(() => this.rounds.follow());
    const temporary = new TemporaryTombstones(mesh, scheduler, (key) => this.entries.remove(key));
    this.entries.changed.on(({ key, after }) => after && isTemporaryTombstone(after) && temporary.add(key));
    this.entries.load();
    this.collections.registerSelf();
    this.caughtUp = catchUp(mesh, scheduler, this.gossiper, this.needOfFarBrokers());
  }

  bindings(): Iterable<BindingDefinition> {
    return this.bound.active();
  }

  get tombstones(): number {
    return this.entries.tombstones.size;
  }

  find(key: string): AnyRecord | undefined {
    return this.namesOf(key).find(key);
  }

  /** Finds a queue or an outbox. */
  findQueue(key: string): QueueRecord | undefined {
    return this.queues.find(key) ?? this.outboxes.find(key);
  }

  homedAt(broker: BrokerId): AnyRecord[] {
    return [this.exchanges, this.queues, this.outboxes].flatMap((names) => [...names.homedAt(broker)]);
  }

  declareExchange(definition: ExchangeDefinition): ExchangeRecord {
    const tier = definition.durable ? Tier.durable : Tier.transient;
    return this.declare(this.exchanges, Kind.exchange, definition, tier, undefined);
  }

  declareQueue(definition: QueueDefinition): QueueRecord {
    const shared = definition.durable ? Tier.durable : Tier.transient;
    return this.declare(
      this.queues,
      Kind.queue,
      definition,
      definition.owner ? Tier.exclusive : shared,
      definition,
    );
  }

  /** An outbox that has an owner is known to this broker alone, and so costs no gossip. */
  declareOutbox(definition: QueueDefinition, home: BrokerId): QueueRecord {
    const key = keyOf(Kind.outbox, definition.vhost, definition.name);
    const value = schema.encode(outboxDefinition, definition);
    const placement = { epoch: 1, home, revision: 0, holders: [home] };
    if (definition.owner === undefined)
      this.write(key, definition.durable ? Tier.durable : Tier.transient, value, placement);
    else
      this.outboxes.admit({
        ...tombstone(key, this.ownOutboxes++, Tier.exclusive),
        live: true,
        value,
        placement,
      });
    return this.outboxes.get(definition.vhost, definition.name) as QueueRecord;
  }

  deleteExchange(exchange: ExchangeRecord, isAutoDelete = false): void {
    const entry = this.exchanges.find(exchange.key)?.entry;
    if (entry && isAutoDelete)
      this.listIds(keyOf(Kind.deletionMarker, exchange.key), 0, new IdSet(), entry.tier);
    this.delete(entry);
  }

  /** `settled` lists the ids that the deletion removes. Other messages in a copy that turns up later are salvaged. */
  deleteQueue(queue: QueueRecord, settled?: ReadonlyIdSet): void {
    const entry = this.namesOf(queue.key).find(queue.key)?.entry;
    if (entry?.tier === Tier.exclusive && queue.definition.target !== undefined)
      return this.outboxes.retire(entry, undefined);
    if (entry?.tier === Tier.durable && settled !== undefined && settled.size > 0)
      this.listIds(keyOf(Kind.deletionMarker, queue.key), 0, settled);
    this.delete(entry);
  }

  /** For a queue that isn't in the catalog: whether it was really deleted, and not just lost from a damaged store. */
  isDeleted(key: string): boolean {
    return !this.lossGuard.isOn || this.isOutdated(key);
  }

  /** Whether the catalog has a later generation of the name in this key. */
  isOutdated(key: string): boolean {
    return (this.entries.get(nameKeyOf(key))?.generation ?? 0) > generationIn(key);
  }

  strand({ key, placement }: QueueRecord, brokers: readonly BrokerId[]): void {
    const strandingKey = keyOf(Kind.stranding, key, `${placement.epoch} ${this.self}`);
    this.write(strandingKey, Tier.durable, schema.encode(strandingCodec, brokers), undefined);
  }

  unstrand({ key }: Stranding): void {
    this.delete(this.entries.get(key));
  }

  /** The ids that were removed by the deletion of the queue with this key. */
  deletionMarker(key: string): ReadonlyIdSet | undefined {
    const deletionMarker = this.entries.get(keyOf(Kind.deletionMarker, key));
    return deletionMarker && schema.decode(idSetCodec, deletionMarker.value);
  }

  hasSettledMarker(queue: QueueRecord): boolean {
    return this.entries.get(keyOf(Kind.settledMarker, queue.key)) !== undefined;
  }

  /**
   * Writes a queue's settled marker, unless it has one. Its generation is above the floor, so that late news of an
   * earlier marker's collection can't remove it.
   */
  markSettled(queue: QueueRecord, settled: ReadonlyIdSet): void {
    if (!this.hasSettledMarker(queue))
      this.listIds(keyOf(Kind.settledMarker, queue.key), this.collections.floor + 1, settled);
  }

  /** With `adopts`, this broker also becomes its declarer, so that it belongs to this site from now on. */
  place(record: AnyRecord, placement: Placement, adopts = false): void {
    const entry = this.namesOf(record.key).find(record.key)?.entry;
    if (entry === undefined) return;
    this.entries.merge({
      ...entry,
      placement,
      ...(adopts && { version: entry.version + 1, writer: this.self }),
    });
  }

  bind(binding: BindingDefinition): void {
    const { key, tier, value } = this.bound.describe(binding);
    if (!this.entries.get(key)?.live) this.write(key, tier, value, undefined);
  }

  unbind(binding: BindingDefinition): void {
    this.delete(this.entries.get(this.bound.describe(binding).key));
  }

  value(section: string, name: string): Buffer | undefined {
    return this.sections.get(section)?.get(name);
  }

  values(section: string): [string, Buffer][] {
    return Array.from(this.sections.get(section) ?? []);
  }

  setValue(section: string, name: string, value: Buffer | undefined): void {
    const key = keyOf(Kind.value, section, name);
    if (value === undefined) this.delete(this.entries.get(key));
    else this.write(key, Tier.durable, value, undefined);
  }

  treatAsCheckpoints(section: string): void {
    this.gossiper.checkpoints.add(section);
  }

  wasDeleted(vhost: string, queue: string): boolean {
    return this.entries.get(keyOf(Kind.queue, vhost, queue))?.live === false;
  }

  async flush(): Promise<void> {
    await Promise.all([this.synced(), this.gossiper.waves.near()]);
  }

  async flushFar(): Promise<void> {
    await Promise.all([this.synced(), this.gossiper.waves.far()]);
  }

  /**
   * Call this before a message crosses the link to a far neighbour. The changes that were waiting to be batched then go
   * ahead of it, such as the queue and the binding for its reply.
   */
  sendAheadOf(message: Message, neighbour: BrokerId): void {
    this.gossiper.sendAheadOf(message, neighbour);
  }

  private needOfFarBrokers(): NeedOfFarBrokers {
    if (this.lossGuard.isOn || this.collections.knownMembers().length === 1) return 'catalog';
    const isFar = (id: BrokerId): boolean => this.parts.mesh.isFar(id);
    const homed = Array.from(this.queues.homedAt(this.self));
    return homed.some(({ placement }) => placement.holders.some(isFar)) ? 'placements' : 'none';
  }

  private synced(): Promise<void> {
    if (this.wroteDurable) {
      this.wroteDurable = false;
      this.lastSync = new Promise((resolve) => {
        const timer = this.parts.scheduler.after(DISK_WAIT_MS, resolve);
        this.parts.store.afterSync(() => {
          timer.cancel();
          resolve();
        });
      });
    }
    return this.lastSync;
  }

  private namesOf(key: string): SharedCatalog['queues' | 'exchanges'] {
    if (key[0] === Kind.exchange) return this.exchanges;
    return key[0] === Kind.queue ? this.queues : this.outboxes;
  }

  private declare<Definition extends Named>(
    names: PlacedNames<Definition>,
    kind: Kind,
    definition: Definition,
    tier: number,
    queue: QueueDefinition | undefined,
  ): Placed<Definition> {
    const { vhost, name } = definition;
    if (names.get(vhost, name) !== undefined) throw new Error(`'${name}' is declared already`);
    const key = keyOf(kind, vhost, name);
    const holders = this.parts.firstHolders(key, queue);
    const placement = { epoch: 1, home: holders[0] as BrokerId, revision: 0, holders };
    this.write(key, tier, schema.encode(names.codec, definition), placement);
    return names.get(vhost, name) as Placed<Definition>;
  }

  private write(key: string, tier: number, value: Buffer, placement: Placement | undefined): void {
    const before = this.entries.get(key);
    const { lossGuard } = this;
    // After a loss of records, the others may have this name although it is unknown here. Theirs must then win.
    const lowest = before?.generation ?? (lossGuard.isUninformed ? 0 : this.collections.floor);
    const generation = Math.max(lowest, lossGuard.generationOf(key));
    const version = lossGuard.isOn && !before?.live ? PROVISIONAL : (before?.version ?? 0) + 1;
    this.wroteDurable ||= tier === Tier.durable;
    this.entries.merge({ key, generation, live: true, tier, version, writer: this.self, value, placement });
  }

  private listIds(key: string, generation: number, ids: ReadonlyIdSet, tier: number = Tier.durable): void {
    const value = schema.encode(idSetCodec, ids);
    this.entries.merge({
      ...tombstone(key, generation, tier),
      version: this.rounds.stamp,
      writer: this.self,
      value,
    });
  }

  private delete(entry: Entry | undefined): void {
    if (!entry?.live) return;
    this.wroteDurable ||= entry.tier === Tier.durable;
    const version = isTemporary(entry) ? 0 : this.rounds.stamp;
    this.entries.merge({ ...tombstone(entry.key, entry.generation + 1, entry.tier), version });
  }

  private apply({ key, before, after }: EntryChange): void {
    const kind = key[0];
    if (kind === Kind.exchange || kind === Kind.queue || kind === Kind.outbox) {
      const names = this.namesOf(key);
      // A new placement is by far the most frequent change, and doesn't affect the bindings.
      const sameGeneration = before?.live === after?.live && before?.generation === after?.generation;
      if (!sameGeneration && kind === Kind.exchange && after) this.restoreConcurrentBindings(key);
      if (!sameGeneration) this.bound.prune(key);
      if (!sameGeneration || before?.tier !== after?.tier) names.retire(before, after);
      names.admit(this.entries.get(key));
      if (!sameGeneration) this.bound.activate(key);
    } else if (kind === Kind.binding) {
      this.bound.apply(key, after);
    } else if (kind === Kind.value) {
      this.applyValue(key, after);
    } else if (kind === Kind.deletionMarker && after !== undefined) {
      this.deletionKnown.emit(partsOf(key)[0] as string);
    } else if (kind === Kind.stranding) {
      this.strandings.apply(key, after);
    } else if (kind === Kind.settledMarker) {
      const ids = schema.decode(idSetCodec, ((after ?? before) as Entry).value);
      this.settledMarkerChanged.emit({
        key: partsOf(key)[0] as string,
        ids,
        isCollected: after === undefined,
      });
    }
  }

  private restoreConcurrentBindings(exchangeKey: string): void {
    const { self, entries, bound } = this;
    const exchange = this.exchanges.get(...(partsOf(exchangeKey) as [string, string]));
    if (exchange?.definition.autoDelete)
      void rebindIfAutoDeleted(
        { self, mesh: this.parts.mesh, catalog: this, entries, bound },
        exchange,
        exchangeKey,
      );
  }

  private applyValue(key: string, entry: Entry | undefined): void {
    const [section, name] = partsOf(key) as [string, string];
    const values = this.sections.get(section) ?? new Map<string, Buffer>();
    this.sections.set(section, values);
    if (entry?.live) values.set(name, entry.value);
    else if (!values.delete(name)) return;
    this.valueChanged.emit({ section, name });
  }
}
