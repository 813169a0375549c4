import { crc32 } from 'node:zlib';
import { Signal } from '../../../runtime/index.ts';
import { type BrokerId, knowsSites, type Member, type Mesh } from '../../../topology/index.ts';
import type { Placement } from '../../model/index.ts';
import {
  type AnyRecord,
  isOutbox,
  isQueue,
  type QueueRecord,
  type QueueDefinition,
  type QueueSettings,
} from '../definitions.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { BacklogGaps } from './backlog-gaps.ts';
import { Sites } from './sites.ts';

const EXCHANGE_HOLDERS = 2;
/** How long a standby whose disk hung isn't chosen again. */
const AVOID_MS = 30_000;
/** Brokers this close count as equally near, so that standbys spread and don't follow jitter. */
const NEAR_MS = 10;
/** How long a request for a far standby stands. */
const FAR_WANTED_MS = 2000;

export interface PlacerParts {
  readonly mesh: Mesh;
  readonly scheduler: TaskScheduler;
  readonly settingsOf: (definition: QueueDefinition) => QueueSettings;
  readonly place: (record: AnyRecord, placement: Placement, adopts?: boolean) => void;
  readonly gaps: BacklogGaps;
}

function lexically(a: readonly number[], b: readonly number[]): number {
  const at = a.findIndex((value, index) => value !== b[index]);
  return at === -1 ? 0 : (a[at] as number) - (b[at] as number);
}

/**
 * Chooses the standbys of the exchanges and queues that are homed here, and writes new placements to the catalog.
 * Standbys are near. A far one stands in only while the site has too few brokers, and only once a message needs it.
 */
export class Placer {
  /** Fires when a broker starts or stops being avoided. */
  readonly changed = new Signal();
  /** The epoch in which an operator moved an entity here. In it, the home doesn't move to the broker with most data. */
  readonly ordered = new WeakMap<AnyRecord, number>();
  /** Fires with the key of a queue whose placement should be looked at again. */
  readonly wantsRepair = new Signal<string>();
  readonly sites: Sites;
  private readonly farWantedUntilMs = new WeakMap<AnyRecord, number>();
  private readonly avoided = new Set<BrokerId>();
  private readonly self: BrokerId;
  /** The standbys that each entity last lost. If they come back, they already have most of its messages. */
  private readonly former = new WeakMap<AnyRecord, readonly BrokerId[]>();

  constructor(private readonly parts: PlacerParts) {
    this.self = parts.mesh.self.id;
    this.sites = new Sites(parts.mesh, parts.settingsOf);
  }

  canHold(id: BrokerId): boolean {
    return this.answers(id) && this.parts.mesh.member(id)?.room?.hasAlarm !== true;
  }

  /**
   * Whether a broker has the disk for what it lacks of the backlog. One that hasn't announced its room is assumed to.
   */
  hasRoomFor(record: AnyRecord, id: BrokerId): boolean {
    const { mesh, gaps } = this.parts;
    return id === this.self || gaps.bytes(record, id) <= (mesh.member(id)?.room?.spareBytes ?? Infinity);
  }

  /** Changes whenever a placement without messages may have to, unless that is for its queue's settings. */
  view(): string {
    const { mesh } = this.parts;
    const members = mesh.members().map(({ id, boot, subnet, zone }) => [
      [id, boot, subnet, zone],
      [mesh.reachable(id), mesh.isFar(id), this.isUp(id), this.canHold(id)],
    ]);
    return [mesh.steady, members].join();
  }

  /** Mobile brokers are expected to be away, so they don't count. */
  hasMajority(): boolean {
    const { mesh } = this.parts;
    const fixed = mesh.members().filter(({ mobile }) => !mobile);
    const voters = fixed.length > 0 ? fixed : mesh.members();
    return voters.filter(({ id }) => mesh.reachable(id)).length * 2 > voters.length;
  }

  /**
   * Whether there are enough holders for a confirm: as many as `copies`, or else every broker that could hold a copy.
   * If only far brokers could, and `hasMessages`, it asks for one of them.
   */
  isEnough(
    record: QueueRecord,
    { holders }: Placement,
    settings: QueueSettings,
    hasMessages: boolean,
  ): boolean {
    if (holders.length >= Math.max(settings.copies, settings.minCopies)) return true;
    const { mesh } = this.parts;
    const members = mesh.members();
    const hasLeast = holders.length >= (members.length === 1 ? settings.minCopiesAlone : settings.minCopies);
    const spare = members.filter(
      (each) => !holders.includes(each.id) && this.isEligible(each, record, hasLeast),
    );
    if (!mesh.steady || spare.some(({ id }) => !mesh.isFar(id))) return false;
    if (spare.length === 0 || (hasLeast && !hasMessages)) return hasLeast;
    this.wantFarStandby(record);
    return false;
  }

  wantFarStandby(record: AnyRecord): void {
    if (this.wantsFar(record)) return;
    const { scheduler } = this.parts;
    this.farWantedUntilMs.set(record, scheduler.now() + FAR_WANTED_MS);
    this.wantsRepair.emit(record.key);
  }

  avoid(id: BrokerId): void {
    if (this.avoided.has(id)) return;
    this.avoided.add(id);
    this.changed.emit();
    this.parts.scheduler.after(AVOID_MS, () => {
      this.avoided.delete(id);
      this.changed.emit();
    });
  }

  firstHolders(key: string, queue: QueueDefinition | undefined): BrokerId[] {
    const { mesh, settingsOf } = this.parts;
    const site = queue && queue.owner === undefined ? settingsOf(queue).site : undefined;
    const there = mesh
      .members()
      .filter((each) => each.subnet === site && site !== mesh.self.subnet && !each.draining);
    const home = there.find(({ id }) => this.canHold(id)) ?? there[0];
    return home === undefined ? this.choose(key, this.copiesOf(queue), undefined, false) : [home.id];
  }

  /** For an entity that is homed here, replaces the standbys that can't serve and adds those that are missing. */
  repair(record: AnyRecord): void {
    const { placement } = record;
    // A broker that has just started or was frozen can't tell yet which others are gone.
    if (placement.home !== this.self || !this.parts.mesh.steady) return;
    const copies = this.copiesOf(isQueue(record) ? record.definition : undefined);
    if (this.isSound(record, copies)) return;
    const holders = this.choose(record.key, copies, record, this.wantsFar(record));
    const dropped = placement.holders.filter((id) => !holders.includes(id));
    if (dropped.length === 0 && holders.length === placement.holders.length) return;
    if (dropped.length > 0) this.former.set(record, dropped);
    this.parts.place(record, { ...placement, revision: placement.revision + 1, holders });
  }

  /** Gives an entity a new home, with the remaining holders as standbys. The new home then repairs that list itself. */
  move(record: AnyRecord, to: BrokerId, adopts = false): void {
    const { mesh } = this.parts;
    const { epoch, home, holders: before } = record.placement;
    const holders = [to, ...before.filter((id) => id !== to && (id !== home || mesh.reachable(id)))];
    // If every spare broker is needed anyway, adding them here saves the new home a second placement.
    const spare = this.sites.around(to).filter(({ id }) => !holders.includes(id) && this.canHold(id));
    const copies = this.copiesOf(isQueue(record) ? record.definition : undefined);
    if (holders.length + spare.length <= copies) holders.push(...spare.map(({ id }) => id));
    this.parts.place(record, { epoch: epoch + 1, home: to, revision: 0, holders }, adopts);
  }

  /** The best broker to hand an entity over to, if there is any. An outbox leaves its site only with its last broker. */
  successor(record: AnyRecord): BrokerId | undefined {
    const { mesh } = this.parts;
    const isFit = (id: BrokerId): boolean =>
      id !== this.self && this.canHold(id) && this.hasRoomFor(record, id);
    const best = this.choose(record.key, 2, record, true).find((id) => id !== this.self && this.canHold(id));
    if (best === undefined || (mesh.isFar(best) && isOutbox(record) && !mesh.self.draining)) return undefined;
    return record.placement.holders.find((id) => isFit(id) && mesh.isFar(id) === mesh.isFar(best)) ?? best;
  }

  /** Whether a broker works, and takes queues of its own site. */
  isUp(id: BrokerId): boolean {
    const { mesh } = this.parts;
    return mesh.carriesMessages(id) && mesh.member(id)?.draining === false && !this.avoided.has(id);
  }

  private answers(id: BrokerId): boolean {
    const { mesh } = this.parts;
    return this.isUp(id) && !(mesh.member(id)?.mobile === true && mesh.isFar(id));
  }

  /** Until a queue `hasLeast`, its minimum of copies, a broker with an alarm will do. */
  private isEligible(member: Member, record: AnyRecord | undefined, hasLeast: boolean): boolean {
    if (record !== undefined && isOutbox(record) && !knowsSites(member)) return false;
    return hasLeast ? this.canHold(member.id) : this.answers(member.id);
  }

  private wantsFar(record: AnyRecord): boolean {
    return this.parts.scheduler.now() < (this.farWantedUntilMs.get(record) ?? -Infinity);
  }

  private copiesOf(queue: QueueDefinition | undefined): number {
    if (queue === undefined) return EXCHANGE_HOLDERS;
    const { copies, minCopies } = this.parts.settingsOf(queue);
    return queue.owner === undefined ? Math.max(copies, minCopies) : 1;
  }

  private zoneOf(id: BrokerId): string {
    return this.parts.mesh.member(id)?.zone || id;
  }

  private isSound(record: AnyRecord, copies: number): boolean {
    const { holders } = record.placement;
    return (
      holders.length === copies &&
      holders.every(
        (id) =>
          id === this.self || (this.canHold(id) && this.hasRoomFor(record, id) && !this.parts.mesh.isFar(id)),
      ) &&
      new Set(holders.map((id) => this.zoneOf(id))).size === copies
    );
  }

  /**
   * Ranks by being at this site, room for the backlog, a failure zone of its own, having the data, nearness, and a hash
   * that spreads the load. A broker with an alarm is chosen only to reach the queue's minimum of copies: without it nothing could
   * be confirmed, not even the dead letters that would end the alarm. An entity that is being declared has no record.
   */
  private choose(key: string, copies: number, record: AnyRecord | undefined, mayBeFar: boolean): BrokerId[] {
    const { mesh, settingsOf } = this.parts;
    const chosen = [this.self];
    if (copies === 1) return chosen;
    const present = record?.placement.holders ?? [];
    const former = (record && this.former.get(record)) ?? [];
    const minCopies = record && isQueue(record) ? settingsOf(record.definition).minCopies : 1;
    const isEligible = (member: Member): boolean =>
      !chosen.includes(member.id) &&
      (mayBeFar || !mesh.isFar(member.id) || present.includes(member.id)) &&
      this.isEligible(member, record, chosen.length >= minCopies);
    const seed = crc32(key);
    const members = mesh.members();
    const rank = ({ id }: Member, index: number): number[] => [
      Number(!this.canHold(id)),
      Number(mesh.isFar(id)),
      Number(record !== undefined && !this.hasRoomFor(record, id)),
      Number(chosen.some((holder) => this.zoneOf(holder) === this.zoneOf(id))),
      Number(!present.includes(id)),
      Number(!former.includes(id)),
      mesh.distance(id)?.hops ?? 0,
      Math.floor(Math.log2(1 + (mesh.distance(id)?.ms ?? 0) / NEAR_MS)),
      (index + seed) % members.length,
    ];
    while (chosen.length < copies) {
      const best = members
        .flatMap((member, index) =>
          isEligible(member) ? [{ id: member.id, rank: rank(member, index) }] : [],
        )
        .sort((a, b) => lexically(a.rank, b.rank))[0];
      if (best === undefined) break;
      chosen.push(best.id);
    }
    return chosen;
  }
}
