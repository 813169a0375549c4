/**
 * A queue whose holders are all lost gets a new home, and goes on without its backlog. Its placement then no longer
 * tells where that is. So the new home notes the earlier holders in the catalog, until it has merged one of their
 * copies. Only operators read these notes: no message's fate depends on them.
 */
import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Placement } from '../../model/index.ts';
import type { Stranding } from '../catalog/index.ts';
import type { Needs } from '../parts.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Roles } from './roles.ts';

type Parts = Needs<'catalog' | 'mesh' | 'self' | 'store' | 'scheduler'>;

const LOOK_MS = 250;
/** Within this time, a home that has messages tells a new standby, and an earlier holder that has any tells the home. */
const TELLING_MS = 10_000;

function outlivesItsBroker({ definition }: QueueRecord): boolean {
  return definition.durable && definition.owner === undefined;
}

export class StrandingWatch {
  private readonly placements = new WeakMap<QueueRecord, Placement>();
  /** The queues that became homed here without all their messages, each with the brokers that had them. */
  private readonly awaited = new Map<QueueRecord, readonly BrokerId[]>();
  /** When this broker became a holder of a queue that had had others. */
  private readonly joinedMs = new WeakMap<QueueRecord, number>();
  private timer: Timer | undefined;
  private readonly lookSoon: () => void;

  constructor(
    private readonly parts: Parts,
    private readonly roles: Roles,
  ) {
    const { catalog, mesh, scheduler } = parts;
    this.lookSoon = scheduler.batch(() => this.look());
    for (const record of catalog.queues.all()) {
      this.placements.set(record, record.placement);
      // A home whose store has lost records may lack messages that its standbys have.
      if (catalog.lossGuard.isOn && record.placement.home === parts.self)
        this.expect(record, record.placement);
    }
    catalog.queues.changed.on(({ item, present }) => {
      if (present) this.placed(item);
      else if (this.awaited.delete(item) || catalog.strandings.of(item.key).length > 0) this.lookSoon();
    });
    for (const signal of [mesh.lost, mesh.found, mesh.changed, catalog.strandings.added])
      signal.on(this.lookSoon);
  }

  /** The members out of reach that may have messages of the queue which no broker in reach has. */
  strandedOn(record: QueueRecord): BrokerId[] {
    const { key, placement } = record;
    const { catalog, mesh } = this.parts;
    if (!outlivesItsBroker(record)) return [];
    const groups = [placement.holders, ...catalog.strandings.of(key).map(({ brokers }) => brokers)];
    const lost = groups.filter((brokers) => !brokers.some((id) => mesh.reachable(id))).flat();
    return Array.from(new Set(lost)).filter((id) => mesh.member(id) !== undefined);
  }

  private placed(record: QueueRecord): void {
    const { catalog, scheduler, self, store } = this.parts;
    const { key, placement } = record;
    const before = this.placements.get(record);
    this.placements.set(record, placement);
    if (placement.home !== self) this.awaited.delete(record);
    const wasHolder = before?.holders.includes(self) ?? placement.epoch + placement.revision === 1;
    if (!wasHolder && placement.holders.includes(self)) this.joinedMs.set(record, scheduler.now());
    if (before === undefined || before.home === self || placement.home !== self) return;
    // The standby of a dormant queue has no copy, and lacks nothing.
    const wasStandby =
      wasHolder && (store.copies.has(key) || (!this.isNewHolder(record) && !catalog.lossGuard.isOn));
    if (!wasStandby || this.roles.get(key)?.isBehind === true) this.expect(record, before);
  }

  private isNewHolder(record: QueueRecord): boolean {
    return this.parts.scheduler.now() < (this.joinedMs.get(record) ?? -Infinity) + TELLING_MS;
  }

  /** Whether the earlier holders have had time to offer their copies, and none has any messages to give. */
  private hasNothingToMerge(record: QueueRecord): boolean {
    const expected = this.roles.get(record.key)?.home?.state.merger.expected().size ?? 0;
    return expected === 0 && !this.isNewHolder(record);
  }

  private expect(record: QueueRecord, { holders }: Placement): void {
    const others = holders.filter((id) => id !== this.parts.self);
    if (others.length === 0 || !outlivesItsBroker(record)) return;
    this.awaited.set(record, others);
    this.joinedMs.set(record, this.parts.scheduler.now());
    this.lookSoon();
  }

  private look(): void {
    const { catalog, mesh, scheduler } = this.parts;
    const isInReach = (id: BrokerId): boolean => mesh.reachable(id);
    for (const [record, brokers] of this.awaited) {
      const isOver = this.isOver({ queueKey: record.key, brokers });
      const mayMerge = !isOver && brokers.some(isInReach);
      if (mayMerge && !this.hasNothingToMerge(record)) continue;
      if (!isOver && !mayMerge) catalog.strand(record, brokers);
      this.awaited.delete(record);
    }
    let isMerging = this.awaited.size > 0;
    for (const stranding of catalog.strandings.all()) {
      if (this.isOver(stranding)) catalog.unstrand(stranding);
      else isMerging ||= stranding.brokers.some(isInReach);
    }
    this.timer?.cancel();
    if (isMerging) this.timer = scheduler.after(LOOK_MS, this.lookSoon);
  }

  private isOver({ queueKey, brokers }: Omit<Stranding, 'key'>): boolean {
    const { catalog, mesh, self, store } = this.parts;
    const record = catalog.queues.find(queueKey);
    if (record === undefined) return catalog.isOutdated(queueKey) || brokers.includes(self);
    if (brokers.every((id) => mesh.isForgotten(id))) return true;
    const role = this.roles.get(queueKey);
    if (brokers.some((id) => role?.home?.merged.has(id))) return true;
    // A returned broker removes its own note, because the home may run a version that doesn't know strandings.
    const hasGivenAll = record.placement.holders.includes(self) || !store.copies.has(queueKey);
    return brokers.includes(self) && hasGivenAll;
  }
}
