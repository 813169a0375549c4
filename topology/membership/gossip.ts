import { DecodeError, type Runtime, schema, Throttle } from '../../runtime/index.ts';
import { Directory } from './directory.ts';
import { FarFeed, type FeedHost } from './far-feed.ts';
import { gradeOf } from './grade.ts';
import {
  type AnnouncedLink,
  decodeRecord,
  encodeBody,
  type EncodedRecord,
  type MemberRecord,
  type Statement,
  supersedes,
} from './record.ts';
import type { Link, Neighbours } from '../link/index.ts';
import { loadMembers, type PeerStore, saveMembers } from './peer-store.ts';
import type { BrokerId, Member } from '../mesh.ts';
import { nameAtStart } from './names.ts';
import { updatePace } from '../timing.ts';
import { type FrameOf, linkFrame } from '../wire.ts';

/** Starting and forgetting raise the sequence by a large step, to supersede records that this broker hasn't seen. */
const START_INCREMENT = 2 ** 24;
const FORGET_INCREMENT = 2 ** 20;
/** Reaching this takes 2^28 starts, and leaves room for as many more below 2^53, the limit of the encoding. */
const HIGHEST_SEQUENCE = 2 ** 52;
/** A boot that supersedes this broker's record so many times is a running clone. A dead one can do so only once. */
const RIVAL_BIDS = 3;
const SAVING_PACE = { burst: 4, intervalMs: 1000 };
/** While fewer members than this are known, each new one is saved at once. */
const PROMPTLY_SAVED_MEMBERS = 16;

interface GossipOwner {
  /** `restarted`: the record is of another boot than the one before. */
  onRecord(restarted: boolean): void;
  /** Another live broker has this one's identity, and this one must give way. */
  onRival(): void;
}

function frameOf({ boot, sequence, body }: EncodedRecord): Buffer {
  return schema.encode(linkFrame, { type: 'record', boot, sequence, body });
}

/**
 * Keeps the directory the same on all brokers: a digest when a link starts, then a flood of each change.
 * A link that has been far is left to its `FarFeed`.
 */
export class Gossip {
  readonly directory = new Directory();
  /** The other sites that this broker's user has told it to link to. They are kept across restarts. */
  calls: readonly string[];
  /** The links that are flooded. */
  private readonly syncedLinks = new Set<Link>();
  private readonly feeds = new Map<Link, FarFeed>();
  /** The feed of the latest far link to each broker, which the next one resumes. */
  private readonly latestFeeds = new Map<BrokerId, FarFeed>();
  private readonly feedHost: FeedHost;
  private batches = 0;
  /** The records to flood, each with the links that are known to have it. */
  private readonly unflooded = new Map<BrokerId, Link[]>();
  private readonly flooding: Throttle;
  private readonly saving: Throttle;
  private sequence: number;
  private announcePending = false;
  private rival = { boot: 0, bids: 0 };

  constructor(
    { clock, log }: Runtime,
    peerStore: PeerStore,
    public self: Member,
    private readonly neighbours: Neighbours,
    private readonly owner: GossipOwner,
  ) {
    for (const record of loadMembers(peerStore, log)) this.directory.put(record);
    this.feedHost = {
      clock,
      directory: this.directory,
      self: () => this.self,
      nextBatch: () => ++this.batches,
    };
    this.flooding = new Throttle(
      clock,
      () => this.flood(),
      () => updatePace(this.directory.size),
    );
    this.saving = new Throttle(
      clock,
      () => saveMembers(peerStore, log, this.directory.records()),
      SAVING_PACE,
    );
    this.sequence = (this.directory.get(self.id)?.sequence ?? 0) + START_INCREMENT;
    this.self = { ...self, name: nameAtStart(self, this.directory) };
    this.calls = this.directory.get(self.id)?.calls ?? [];
    this.directory.put(this.ownRecord());
    this.saving.request();
    neighbours.changed.on(() => this.announceSoon());
  }

  greet(link: Link): void {
    if (link.isFar) this.feedOf(link).greet();
    else link.send({ type: 'digest', versions: this.directory.records() });
  }

  part(link: Link): void {
    this.syncedLinks.delete(link);
    this.feeds.delete(link);
  }

  onTraitsChange(link: Link): void {
    if (link.isFar) this.feedOf(link);
    this.announceSoon();
  }

  onDigest(link: Link, { versions }: FrameOf<'digest'>): void {
    const known = new Map(versions.map(({ boot, sequence }) => [boot, sequence]));
    const isLacked = ({ boot, sequence }: MemberRecord): boolean => sequence > (known.get(boot) ?? -1);
    const records = this.directory.records();
    const feed = this.feeds.get(link);
    if (feed !== undefined) return feed.onDigest(records.filter((record) => !isLacked(record)));
    for (const record of records.filter(isLacked)) link.send(frameOf(record));
    link.send({ type: 'synced' });
    this.syncedLinks.add(link);
  }

  onResume(link: Link, { batch }: FrameOf<'resume'>): void {
    this.feedOf(link).onResume(batch);
  }

  onSynced(link: Link): void {
    this.feeds.get(link)?.onSynced();
  }

  /** A routed frame has come over the link. */
  onUse(link: Link): void {
    if (link.isFar) this.feeds.get(link)?.noteUse();
  }

  onRecords(link: Link, frame: FrameOf<'records'>): void {
    this.feedOf(link).unpack(frame, (encoded) => this.onRecord(link, encoded));
  }

  onRecord(link: Link, encoded: EncodedRecord): void {
    if (encoded.sequence > HIGHEST_SEQUENCE)
      throw new DecodeError(`a record's sequence, ${encoded.sequence}, is over the limit`);
    const held = this.directory.ofBoot(encoded.boot);
    this.feeds.get(link)?.note(held?.sequence === encoded.sequence ? held : decodeRecord(encoded, held));
    // Most flooded records are repeats, which are recognised without decoding.
    if (held !== undefined && held.sequence >= encoded.sequence) {
      if (held.sequence === encoded.sequence) this.unflooded.get(held.member.id)?.push(link);
      return;
    }
    const record = decodeRecord(encoded, held);
    const old = this.directory.get(record.member.id);
    if (old !== undefined && !supersedes(record, old)) return;
    if (record.member.id === this.self.id) this.outbid(record);
    else this.adopt(record, [link], old !== undefined && old.boot !== record.boot);
  }

  /** Sends over each far link what has become due. */
  reviewFeeds(): void {
    for (const feed of this.feeds.values()) feed.review();
  }

  /** Sends what a far link's feed has held back. */
  flushTo(link: Link): void {
    this.feeds.get(link)?.flush();
  }

  /** Issues this broker's record anew with the next flood. */
  announceSoon(): void {
    this.announcePending = true;
    this.flooding.request();
  }

  announce(): void {
    this.announcePending = false;
    this.sequence++;
    this.adopt(this.ownRecord(), []);
  }

  setCalls(calls: readonly string[]): void {
    if (calls.join() === this.calls.join()) return;
    this.calls = calls;
    this.announceSoon();
  }

  forget(id: BrokerId): void {
    const old = this.directory.get(id);
    if (old === undefined || old.forgotten || id === this.self.id) return;
    const note = { member: old.member, forgotten: true, links: [], calls: [] };
    this.adopt(this.makeRecord(note, old.sequence + FORGET_INCREMENT), []);
  }

  /** Floods the waiting records now. */
  flush(): void {
    this.flooding.flush();
  }

  stop(): void {
    for (const throttle of [this.flooding, this.saving]) {
      throttle.flush();
      throttle.stop();
    }
  }

  private feedOf(link: Link): FarFeed {
    const known = this.feeds.get(link);
    if (known !== undefined) return known;
    const feed = new FarFeed(this.feedHost, link, this.latestFeeds.get(link.peer));
    if (this.syncedLinks.delete(link))
      feed.takeOver(this.directory.records().filter(({ member }) => !this.unflooded.has(member.id)));
    this.feeds.set(link, feed);
    this.latestFeeds.set(link.peer, feed);
    return feed;
  }

  private ownLinks(): AnnouncedLink[] {
    const told = this.directory.ofBoot(this.self.boot)?.links ?? [];
    return this.neighbours.inUse().map((link) => ({
      boot: link.boot,
      rttUs: Math.round(link.rttMs * 1000),
      grade: gradeOf(link, told.find(({ boot }) => boot === link.boot)?.grade),
    }));
  }

  private ownRecord(): MemberRecord {
    const statement = { member: this.self, forgotten: false, links: this.ownLinks(), calls: this.calls };
    return this.makeRecord(statement, this.sequence);
  }

  private makeRecord(statement: Statement, sequence: number): MemberRecord {
    const { boot } = statement.member;
    const body = encodeBody(statement);
    return decodeRecord({ boot, sequence, body }, this.directory.ofBoot(boot));
  }

  private adopt(record: MemberRecord, informed: Link[], restarted = false): void {
    const sizeBefore = this.directory.size;
    if (this.directory.put(record)) this.saving.request();
    // A broker that forgot its few peers in a power cut would take itself for alone, or for a majority.
    if (this.directory.size > sizeBefore && sizeBefore < PROMPTLY_SAVED_MEMBERS) this.saving.flush();
    this.unflooded.set(record.member.id, informed);
    this.flooding.request();
    this.owner.onRecord(restarted);
  }

  /** Supersedes a record about this broker that it didn't just issue: from an earlier start, a forgetting or a clone. */
  private outbid(record: MemberRecord): void {
    this.rival = { boot: record.boot, bids: this.rival.boot === record.boot ? this.rival.bids + 1 : 1 };
    if (this.rival.bids >= RIVAL_BIDS && record.boot > this.self.boot) {
      this.rival.bids = 0;
      this.owner.onRival();
      return;
    }
    this.sequence = Math.max(this.sequence, record.sequence);
    this.saving.request();
    this.announceSoon();
  }

  private flood(): void {
    if (this.announcePending) this.announce();
    for (const [id, informed] of this.unflooded) {
      const frame = frameOf(this.directory.get(id) as MemberRecord);
      for (const link of this.syncedLinks) if (!informed.includes(link)) link.send(frame);
    }
    this.unflooded.clear();
    this.reviewFeeds();
  }
}
