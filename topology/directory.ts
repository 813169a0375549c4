import { schema } from '../runtime/index.ts';
import type { BrokerId, Member } from './mesh.ts';
import { type RecordBody, recordBody } from './wire.ts';

/** A record as it is flooded and stored. */
export interface EncodedRecord {
  readonly boot: number;
  readonly sequence: number;
  readonly body: Buffer;
}

/** The latest that a broker said of itself, or the note that it was forgotten. */
export interface MemberRecord extends EncodedRecord {
  readonly member: Member;
  readonly forgotten: boolean;
  /** Round-trip milliseconds by the neighbour's boot id. */
  readonly links: ReadonlyMap<number, number>;
}

export function decodeRecord({ boot, sequence, body }: EncodedRecord): MemberRecord {
  const { links, forgotten, ...profile } = schema.decode(recordBody, body);
  return {
    boot,
    sequence,
    // A view would keep the whole buffer that it came in.
    body: Buffer.from(body),
    member: { ...profile, boot },
    forgotten,
    links: new Map(links.map((link) => [link.boot, link.rttUs / 1000])),
  };
}

export function makeRecord(
  member: Member,
  sequence: number,
  state: Pick<RecordBody, 'links' | 'forgotten'>,
): MemberRecord {
  return decodeRecord({
    boot: member.boot,
    sequence,
    body: schema.encode(recordBody, { ...member, ...state }),
  });
}

export function supersedes(a: EncodedRecord, b: EncodedRecord): boolean {
  return a.sequence > b.sequence || (a.sequence === b.sequence && a.boot > b.boot);
}

function sameMember(a: Member, b: Member): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

/** One record for each broker that this one has heard of, itself included. */
export class Directory {
  private readonly byId = new Map<BrokerId, MemberRecord>();
  private readonly byBoot = new Map<number, MemberRecord>();
  private sorted: readonly Member[] | undefined;

  records(): IterableIterator<MemberRecord> {
    return this.byId.values();
  }

  get(id: BrokerId): MemberRecord | undefined {
    return this.byId.get(id);
  }

  ofBoot(boot: number): MemberRecord | undefined {
    return this.byBoot.get(boot);
  }

  member(id: BrokerId): Member | undefined {
    const record = this.byId.get(id);
    return record?.forgotten === false ? record.member : undefined;
  }

  /** In id order. The same array until a member changes. */
  members(): readonly Member[] {
    this.sorted ??= [...this.byId.values()]
      .filter((record) => !record.forgotten)
      .map((record) => record.member)
      .sort((a, b) => (a.id < b.id ? -1 : 1));
    return this.sorted;
  }

  /** Returns whether more than the broker's links changed. */
  put(record: MemberRecord): boolean {
    const old = this.byId.get(record.member.id);
    const same = old?.forgotten === record.forgotten && sameMember(old.member, record.member);
    const kept = same ? { ...record, member: old.member } : record;
    if (old !== undefined) this.byBoot.delete(old.boot);
    this.byId.set(kept.member.id, kept);
    this.byBoot.set(kept.boot, kept);
    if (!same) this.sorted = undefined;
    return !same;
  }
}
