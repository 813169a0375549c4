import { crc32 } from 'node:zlib';
import { DecodeError, type Log, messageOf, schema } from '../../runtime/index.ts';
import { decodeRecord, type MemberRecord } from './record.ts';

/** Where the known members are kept across restarts, so that a broker finds its federation again without `--join`. */
export interface PeerStore {
  load(): Buffer | undefined;
  save(bytes: Buffer): void;
}

const { bytes, list, struct, uint } = schema;
const FORMAT = 1;
const envelope = struct({ format: uint, checksum: uint, content: bytes });
const content = list(struct({ boot: uint, sequence: uint, body: bytes }));

/** Returns no members if the store is damaged. The broker still starts, and one reachable member restores the list. */
export function loadMembers(peerStore: PeerStore, log: Log): MemberRecord[] {
  try {
    const saved = peerStore.load();
    if (saved === undefined) return [];
    const stored = schema.decode(envelope, saved);
    if (stored.format !== FORMAT) throw new DecodeError(`format ${stored.format} is unknown`);
    if (stored.checksum !== crc32(stored.content)) throw new DecodeError('the checksum is wrong');
    return schema.decode(content, stored.content).map((record) => decodeRecord(record));
  } catch (error) {
    log.warn(
      { cause: messageOf(error) },
      "the list of known brokers can't be read: if this broker stays alone, start it with --join",
    );
    return [];
  }
}

export function saveMembers(peerStore: PeerStore, log: Log, records: readonly MemberRecord[]): void {
  const encoded = schema.encode(content, records);
  try {
    peerStore.save(schema.encode(envelope, { format: FORMAT, checksum: crc32(encoded), content: encoded }));
  } catch (error) {
    log.warn(
      { cause: messageOf(error) },
      "the list of known brokers can't be saved: check the data directory",
    );
  }
}
