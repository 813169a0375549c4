/**
 * Collects tombstones where members are far or mobile, and may never be in reach all at once. Each broker counts rounds
 * in an entry of its own, and enters a round only when it has seen all others in the one before. That entry travels
 * behind all that its sender has, by whatever way, also aboard a mobile broker. A tombstone carries its deleter's next
 * round as its version, so a later round shows that everyone has it, and no list of tombstones need cross a link.
 */
import type { Timer } from '../../../runtime/index.ts';
import { type BrokerId, knowsSites, type Mesh } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { type Collections, isRipe } from './collection.ts';
import type { Entries } from './entries.ts';
import { type Entry, Kind, keyOf } from './entry.ts';
import { isTemporary } from './temporary.ts';

/** A round costs each far link a few packets, so a broker begins one this seldom, unless it has `MANY` tombstones. */
const ROUND_MS = 3_600_000;
const MANY = 10_000;
const LOOK_MS = 60_000;
/** The least time between a broker's rounds, in which frames sent earlier can arrive. */
const PAUSE_MS = 30_000;
/** An id ends in enough random characters to tell brokers apart. */
const ID_CHARACTERS = 10;

const keyFor = (broker: BrokerId): string => keyOf(Kind.round, broker.slice(-ID_CHARACTERS));

/** Whether tombstones are collected by `Rounds`. If not, the `Collector` does it, which is quicker. */
export function collectsByRounds(mesh: Mesh): boolean {
  const members = mesh.members();
  return members.some(({ id, mobile }) => mobile === true || mesh.isFar(id)) && members.every(knowsSites);
}

export class Rounds {
  private enteredAtMs = -Infinity;
  /** Since when there have been tombstones and no new round. */
  private idleSinceMs = 0;
  private looking: Timer | undefined;
  private pausing: Timer | undefined;
  private readonly followSoon: () => void;

  constructor(
    private readonly mesh: Mesh,
    private readonly entries: Entries,
    private readonly collections: Collections,
    private readonly scheduler: TaskScheduler,
    /** False while this broker's catalog may lack what the others have, or have what they have deleted. */
    private readonly isTrusted: () => boolean,
  ) {
    this.followSoon = scheduler.batch(() => this.follow());
  }

  /** The version for a tombstone that is made now. With 0, the first member gives it one later. */
  get stamp(): number {
    return this.collections.lastSeenRound > 0 && collectsByRounds(this.mesh) ? this.collections.nextRound : 0;
  }

  start(): void {
    this.entries.changed.on(({ key, after }) => {
      if (key.startsWith(Kind.round)) this.followSoon();
      else if (key.startsWith(Kind.collection)) this.drop();
      else if (after?.live === false && this.looking === undefined) {
        this.idleSinceMs = this.scheduler.now();
        this.lookLater();
      }
    });
    this.mesh.changed.on(this.followSoon);
  }

  /** Enters a round that another broker has begun, if it may, and records one that all have entered. */
  follow(): void {
    if (!this.isTrusted()) return;
    const rounds = this.mesh.members().map(({ id }) => this.roundOf(id));
    if (Math.max(...rounds) > this.roundOf(this.mesh.self.id)) this.advance();
    const completed = Math.min(...rounds);
    if (this.isInCharge() && completed > this.collections.round)
      this.collections.record(completed, this.floorFor(completed), this.knownMembers());
  }

  private roundOf(broker: BrokerId): number {
    return Math.max(this.entries.get(keyFor(broker))?.version ?? 0, this.collections.round);
  }

  private isInCharge(): boolean {
    const members = this.mesh.members();
    return (members.find(({ mobile }) => mobile !== true) ?? members[0])?.id === this.mesh.self.id;
  }

  private tombstones(): Entry[] {
    const all = Array.from(this.entries.tombstones, (key) => this.entries.get(key) as Entry);
    return all.filter((entry) => !isTemporary(entry));
  }

  private lookLater(): void {
    this.looking = this.scheduler.after(LOOK_MS, () => {
      this.looking = undefined;
      if (this.entries.tombstones.size === 0) return;
      this.lookLater();
      if (this.mayAdvance() && collectsByRounds(this.mesh)) this.beginIfDue();
    });
  }

  private beginIfDue(): void {
    const { collections, entries } = this;
    const { round } = collections;
    const isTime = this.scheduler.now() - this.idleSinceMs >= ROUND_MS;
    if (!isTime && entries.tombstones.size < MANY) return;
    this.drop();
    const tombstones = this.tombstones();
    if (!isTime && tombstones.length < MANY) return;
    const isInCharge = this.isInCharge();
    for (const entry of tombstones)
      if (isInCharge && entry.version === 0) entries.merge({ ...entry, version: collections.nextRound });
    const isNeeded =
      tombstones.some((entry) => !isRipe(entry, round) && (isInCharge || entry.version > 0)) ||
      (isInCharge && this.floorFor(round) > collections.floor);
    if (isNeeded) this.advance();
  }

  private mayAdvance(): boolean {
    const own = this.roundOf(this.mesh.self.id);
    return this.isTrusted() && this.mesh.members().every(({ id }) => this.roundOf(id) >= own);
  }

  private advance(): void {
    if (!this.mayAdvance()) return;
    const nowMs = this.scheduler.now();
    const waitMs = this.enteredAtMs + PAUSE_MS - nowMs;
    if (waitMs > 0) {
      this.pausing?.cancel();
      this.pausing = this.scheduler.after(Math.ceil(waitMs), this.followSoon);
      return;
    }
    this.enteredAtMs = nowMs;
    this.idleSinceMs = nowMs;
    const round = this.roundOf(this.mesh.self.id) + 1;
    const entry = this.collections.entry(keyFor(this.mesh.self.id), round);
    this.collections.recordRound(round, () => this.entries.merge({ ...entry, writer: '' }));
  }

  /**
   * A tombstone goes only when the floor has passed it. Until a new floor has reached a broker, its first declare of a
   * name loses to a simultaneous one elsewhere instead of merging. So the floor waits for all to be in reach, if it can.
   */
  private floorFor(round: number): number {
    const { mesh } = this;
    const ripe = this.tombstones().filter((entry) => isRipe(entry, round));
    if (ripe.length < MANY && !mesh.members().every(({ id }) => mesh.reachable(id))) return 0;
    return ripe.reduce((highest, entry) => Math.max(highest, entry.generation), 0);
  }

  /** A newcomer whose membership hasn't arrived yet took no part in the round, and hasn't missed it either. */
  private knownMembers(): BrokerId[] {
    const { mesh, collections } = this;
    return collections
      .knownMembers()
      .filter((id) => mesh.member(id) !== undefined || mesh.isForgotten(id) || collections.lists(id));
  }

  private drop(): void {
    for (const key of this.entries.tombstones)
      if (this.collections.isCollected(this.entries.get(key) as Entry)) this.entries.remove(key);
  }
}
