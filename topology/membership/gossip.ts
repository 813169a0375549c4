import { DecodeError, type Runtime, schema, Throttle } from '../../runtime/index.ts';
import { Directory } from './directory.ts';
import { gradeOf } from './grade.ts';
import {
  type AnnouncedLink,
  decodeRecord,
  encodeBody,
  type EncodedRecord,
  type MemberRecord,
  type Statement,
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

function supersedes(a: EncodedRecord, b: EncodedRecord): boolean {
  return a.sequence > b.sequence || (a.sequence === b.sequence && a.boot > b.boot);
}

function frameOf({ boot, sequence, body }: EncodedRecord): Buffer {
  return schema.encode(linkFrame, { type: 'record', boot, sequence, body });
}

/** Keeps the directory the same on all brokers: a digest when a link starts, then a flood of each change. */
export class Gossip {
  readonly directory = new Directory();
  private readonly syncedLinks = new Set<Link>();
  /** The records to flood, each with the links that are known to have it. */
  private readonly unflooded = new Map<BrokerId, Link[]>();
  private readonly flooding: Throttle;
  private readonly saving: Throttle;
  private sequence: number;
  private calls: readonly string[];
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
    link.send({ type: 'digest', versions: this.directory.records() });
  }

  part(link: Link): void {
    this.syncedLinks.delete(link);
  }

  onDigest(link: Link, { versions }: FrameOf<'digest'>): void {
    const known = new Map(versions.map(({ boot, sequence }) => [boot, sequence]));
    for (const record of this.directory.records()) {
      if (record.sequence > (known.get(record.boot) ?? -1)) link.send(frameOf(record));
    }
    link.send({ type: 'synced' });
    this.syncedLinks.add(link);
  }

  onRecord(link: Link, encoded: EncodedRecord): void {
    if (encoded.sequence > HIGHEST_SEQUENCE)
      throw new DecodeError(`a record's sequence, ${encoded.sequence}, is over the limit`);
    // Most flooded records are repeats, which are recognised without decoding.
    const held = this.directory.ofBoot(encoded.boot);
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
  }
}
