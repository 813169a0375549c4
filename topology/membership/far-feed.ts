import type { Clock, Pace } from '../../runtime/index.ts';
import type { Link } from '../link/index.ts';
import type { BrokerId, Member } from '../mesh.ts';
import type { FrameOf } from '../wire.ts';
import { Directory } from './directory.ts';
import { findNews, type News, type NewsKind } from './news.ts';
import { type EncodedRecord, type MemberRecord, supersedes } from './record.ts';
import { packRecord, unpackRecord } from './record-batch.ts';

/** How often each kind of news may wake an idle link. A batch costs about as much as a minute of its probes. */
export const GAIN_INTERVAL_MS = 2 * 60_000;
const LOSS_INTERVAL_MS = 10 * 60_000;
const PACES: Record<NewsKind, Pace> = {
  'gain here': { burst: 32, intervalMs: GAIN_INTERVAL_MS },
  'loss here': { burst: 16, intervalMs: LOSS_INTERVAL_MS },
  'gain elsewhere': { burst: 32, intervalMs: GAIN_INTERVAL_MS },
  'loss elsewhere': { burst: 8, intervalMs: LOSS_INTERVAL_MS },
};
/** A link counts as in use for so long after it carried a lane's or a trunk's frame. */
const IN_USE_MS = 1500;
/** The least pause before a batch that changes routes, and before one that has only measurements. */
const ROUTES_PAUSE_MS = { wide: 200, thin: 1000 };
const MEASUREMENTS_PAUSE_MS = 60_000;
const RECORDS_PER_FRAME = 64;
/** A peer that has missed more frames than this gets all records again. */
const RESUMABLE_BATCHES = 32;

/** A record that the peer has. */
interface Entry {
  readonly record: MemberRecord;
  /** The number of the frame that took it there, or 0 if the peer is sure to have it. */
  readonly batch: number;
  /** The version before, which a frame that crossed this one may build on. */
  readonly previous: MemberRecord | undefined;
}

export interface FeedHost {
  readonly clock: Clock;
  readonly directory: Directory;
  self(): Member;
  /** Numbers the frames of all of this broker's feeds. */
  nextBatch(): number;
}

/**
 * The records that cross one far link. It knows which the peer has, and holds the others back until the peer needs them
 * or the link is in use anyway. What changes and changes back in the meantime costs nothing.
 */
export class FarFeed {
  /** The number of the peer's latest frame of records. The next link to that peer resumes from it. */
  private receivedBatch: number | undefined;
  private sentBatches: number[] = [];
  /** The peer takes this broker to have a record that it couldn't unpack, until it has answered a digest. */
  private hasGap = false;
  private unansweredGreetings = 0;
  /** Until the peer has said what it has, nothing is sent. */
  private isStarted = false;
  private entries = new Map<BrokerId, Entry>();
  private view = new Directory();
  private news: { readonly revision: number; readonly found: News } | undefined;
  /** The unreachable brokers that the peer may be waiting for: new ones, and those missing while it used the link. */
  private readonly awaited = new Set<BrokerId>();
  /** For each kind, when its last batch would have gone if all were an interval apart. */
  private readonly evenMs = new Map<NewsKind, number>();
  private sentMs = -Infinity;
  private usedMs = -Infinity;
  private uses = 0;

  /** `earlier` is the feed of the link before this one to the same broker. */
  constructor(
    private readonly host: FeedHost,
    private readonly link: Link,
    earlier: FarFeed | undefined,
  ) {
    if (earlier?.link.boot !== link.boot) return;
    this.entries = new Map(earlier.entries);
    this.sentBatches = earlier.sentBatches;
    this.receivedBatch = earlier.hasGap ? undefined : earlier.receivedBatch;
  }

  /** Asks the peer for the records that this broker lacks. */
  greet(): void {
    this.unansweredGreetings++;
    if (this.receivedBatch === undefined || this.hasGap)
      this.link.send({ type: 'digest', versions: this.host.directory.records() });
    else this.link.send({ type: 'resume', batch: this.receivedBatch });
  }

  onSynced(): void {
    this.unansweredGreetings = Math.max(0, this.unansweredGreetings - 1);
    this.hasGap &&= this.unansweredGreetings > 0;
  }

  /** Starts from these records, which the peer has. */
  takeOver(records: readonly MemberRecord[]): void {
    this.sentBatches = [];
    this.keep(records.map((record) => ({ record, batch: 0, previous: undefined })));
  }

  onDigest(shared: readonly MemberRecord[]): void {
    this.takeOver(shared);
    this.answerGreeting();
  }

  /** Starts from the records that reached the peer on earlier links. */
  onResume(batch: number): void {
    if (!this.sentBatches.includes(batch)) return this.onDigest([]);
    this.sentBatches = [batch];
    this.keep([...this.entries.values()].filter((entry) => entry.batch <= batch));
    this.answerGreeting();
  }

  noteUse(): void {
    this.usedMs = this.host.clock.now();
  }

  /** Notes that the peer has a record. */
  note(record: MemberRecord, batch = 0): void {
    const { id } = record.member;
    const entry = this.entries.get(id);
    if (entry === undefined || supersedes(record, entry.record)) {
      this.entries.set(id, { record, batch, previous: entry?.record });
      this.view.put(record);
      this.news = undefined;
    } else if (supersedes(entry.record, record)) this.entries.set(id, { ...entry, previous: record });
  }

  /** If a record builds on one that isn't here, the peer is sent a digest, and answers with the whole record. */
  unpack({ batch, records }: FrameOf<'records'>, take: (record: EncodedRecord) => void): void {
    let isComplete = true;
    for (const packed of records) {
      const record = unpackRecord(packed, (boot, sequence) => this.findBase(boot, sequence));
      if (record === undefined) isComplete = false;
      else take(record);
    }
    this.receivedBatch = batch;
    if (isComplete) return;
    this.hasGap = true;
    this.greet();
  }

  /** Sends the records that the peer lacks, if the time has come. */
  review(): void {
    const { link } = this;
    if (link.scheduler.uses !== this.uses) this.noteUse();
    this.uses = link.scheduler.uses;
    if (!this.isStarted) return;
    const nowMs = this.host.clock.now();
    const isInUse = nowMs - this.usedMs < IN_USE_MS;
    if (this.isDue(isInUse, nowMs)) this.send();
    if (isInUse) this.awaitMissing(this.host.directory.members());
  }

  flush(): void {
    if (this.isStarted && this.findNews().records.length > 0) this.send();
  }

  private isDue(isInUse: boolean, nowMs: number): boolean {
    const { isFar, isThin } = this.link;
    const pausedMs = nowMs - this.sentMs;
    const isUrgent = !isFar || this.isUnannounced();
    if (!isUrgent && pausedMs < ROUTES_PAUSE_MS[isThin ? 'thin' : 'wide']) return false;
    const { records, arrivals, kinds, changesRoutes } = this.findNews();
    if (isUrgent || records.length === 0) return records.length > 0;
    if (isInUse && (changesRoutes || kinds.size > 0 || pausedMs >= MEASUREMENTS_PAUSE_MS)) return true;
    const isAwaited = (id: BrokerId): boolean => this.awaited.has(id) || !this.entries.has(id);
    return arrivals.some(isAwaited) || [...kinds].some((kind) => this.spend(kind, nowMs));
  }

  /** Whether the peer has yet to get a record that names this very link. No route can use the link until then. */
  private isUnannounced(): boolean {
    const { id } = this.host.self();
    const namesLink = (directory: Directory): boolean =>
      directory.get(id)?.links.some(({ boot }) => boot === this.link.boot) === true;
    return namesLink(this.host.directory) && !namesLink(this.view);
  }

  private answerGreeting(): void {
    this.send();
    this.awaitMissing(this.host.directory.members());
    this.link.send({ type: 'synced' });
  }

  /** Even an empty frame gives the peer a number to resume from. */
  private send(): void {
    const { directory, clock } = this.host;
    const unsent = [...this.findNews().records];
    for (const id of directory.groupsFrom(this.host.self().id).byBroker.keys()) this.awaited.delete(id);
    this.awaitMissing(unsent.map(({ member }) => member).filter(({ id }) => !this.entries.has(id)));
    do {
      const batch = this.host.nextBatch();
      const records = unsent.splice(0, RECORDS_PER_FRAME);
      const packed = records.map((record) => packRecord(record, this.view.get(record.member.id)));
      this.link.send({ type: 'records', batch, records: packed });
      this.sentBatches = [...this.sentBatches.slice(1 - RESUMABLE_BATCHES), batch];
      for (const record of records) this.note(record, batch);
    } while (unsent.length > 0);
    this.sentMs = clock.now();
  }

  private awaitMissing(members: readonly Member[]): void {
    const reached = this.host.directory.groupsFrom(this.host.self().id).byBroker;
    for (const { id } of members) if (!reached.has(id)) this.awaited.add(id);
  }

  private findBase(boot: number, sequence: number): EncodedRecord | undefined {
    const held = this.host.directory.ofBoot(boot);
    const id = (this.view.ofBoot(boot) ?? held)?.member.id;
    const entry = id === undefined ? undefined : this.entries.get(id);
    return [entry?.record, entry?.previous, held].find(
      (record) => record?.boot === boot && record.sequence === sequence,
    );
  }

  private spend(kind: NewsKind, nowMs: number): boolean {
    const { burst, intervalMs } = PACES[kind];
    const evenMs = Math.max((this.evenMs.get(kind) ?? -Infinity) + intervalMs, nowMs);
    if (evenMs > nowMs + (burst - 1) * intervalMs) return false;
    this.evenMs.set(kind, evenMs);
    return true;
  }

  private keep(entries: readonly Entry[]): void {
    this.isStarted = true;
    this.entries = new Map(entries.map((entry) => [entry.record.member.id, entry]));
    this.view = new Directory();
    for (const { record } of entries) this.view.put(record);
    this.news = undefined;
  }

  private findNews(): News {
    const { directory } = this.host;
    if (this.news?.revision !== directory.revision) {
      const found = findNews(directory, this.view, this.host.self(), this.link.peer);
      this.news = { revision: directory.revision, found };
    }
    return this.news.found;
  }
}
