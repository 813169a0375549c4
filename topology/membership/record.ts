/** The record that each broker floods about itself, and its encoding. */
import { isDeepStrictEqual } from 'node:util';
import { Reader, type schema, Writer } from '../../runtime/index.ts';
import type { Member } from '../mesh.ts';
import { appendix, linkList, siteAppendix, standing } from '../wire.ts';

/** A record as it is flooded and stored. */
export interface EncodedRecord {
  readonly boot: number;
  readonly sequence: number;
  readonly body: Buffer;
}

export interface AnnouncedLink {
  readonly boot: number;
  readonly rttUs: number;
  readonly grade: number;
}

/** What a broker says in its record. */
export interface Statement {
  readonly member: Member;
  readonly forgotten: boolean;
  readonly links: readonly AnnouncedLink[];
  /** The sites that it is to link to, by a join address or by mDNS. A far broker of its own subnet is named by id. */
  readonly calls: readonly string[];
}

/** The latest that a broker said of itself, or the note that it was forgotten. */
export interface MemberRecord extends EncodedRecord, Statement {
  /** Where the links start in the body. */
  readonly linksOffset: number;
}

export function supersedes(a: EncodedRecord, b: EncodedRecord): boolean {
  return a.sequence > b.sequence || (a.sequence === b.sequence && a.boot > b.boot);
}

type Appended = Pick<Member, 'room' | 'secureAddress' | 'version' | 'mobile'>;

function readRest(input: Reader): Pick<Statement, 'links' | 'calls'> & { appended: Appended } {
  const listed = linkList.read(input);
  const first = input.remaining > 0 ? appendix.read(input) : {};
  const site: Partial<schema.ValueOf<typeof siteAppendix>> =
    input.remaining > 0 ? siteAppendix.read(input) : {};
  const { version, mobile, calls = [], grades = [] } = site;
  return {
    links: listed.map(({ boot, rttUs }, index) => ({ boot, rttUs, grade: grades[index] ?? 0 })),
    calls,
    appended: { ...first, ...(version !== undefined && { version }), ...(mobile && { mobile }) },
  };
}

function hasSame(member: Member, { room, secureAddress, version, mobile }: Appended): boolean {
  const isSameKind = version === member.version && mobile === member.mobile;
  return isSameKind && secureAddress === member.secureAddress && isDeepStrictEqual(room, member.room);
}

/** Decodes a record. Usually only its links differ from the `earlier` one of that boot, whose `Member` is then reused. */
export function decodeRecord(encoded: EncodedRecord, earlier?: MemberRecord): MemberRecord {
  const { boot, sequence } = encoded;
  // The body is copied, since a view would keep alive the whole buffer that it came in.
  const body = Buffer.from(encoded.body);
  if (earlier && body.subarray(0, earlier.linksOffset).compare(earlier.body, 0, earlier.linksOffset) === 0) {
    const { member, forgotten, linksOffset } = earlier;
    const { links, calls, appended } = readRest(new Reader(body, linksOffset));
    if (hasSame(member, appended))
      return { boot, sequence, body, member, forgotten, linksOffset, links, calls };
  }
  const input = new Reader(body);
  const { forgotten, ...profile } = standing.read(input);
  const linksOffset = input.offset;
  const { links, calls, appended } = readRest(input);
  return {
    boot,
    sequence,
    body,
    member: { ...profile, boot, ...appended },
    forgotten,
    linksOffset,
    links,
    calls,
  };
}

export function encodeBody({ member, forgotten, links, calls }: Statement): Buffer {
  const out = new Writer();
  standing.write(out, { ...member, capacity: member.capacity, forgotten });
  linkList.write(out, links);
  appendix.write(out, { room: member.room, secureAddress: member.secureAddress });
  const grades = links.map(({ grade }) => grade);
  siteAppendix.write(out, { version: member.version ?? 1, mobile: member.mobile ?? false, calls, grades });
  return out.take();
}
