/** The names of the store's files, and the header that each starts with. See docs/internals/storage.md. */
import { crc32 } from 'node:zlib';

export const FORMAT_VERSION = 1;
export const FILE_HEADER_BYTES = 20;
const MAGIC = Buffer.from('OIGY');

/** Two files with the same bytes, so that damage to one loses nothing. */
export const CHECKPOINT_NAMES = ['checkpoint-a', 'checkpoint-b'] as const;
/** The named values once more, in the format of a checkpoint. */
export const MIRROR_NAME = 'values';
export const UNFINISHED_SUFFIX = '.new';
export const DAMAGED_SUFFIX = '.damaged';

/** The journal is synced and outlives a restart. The spill is neither. */
export type LogKind = 'journal' | 'spill';

export function segmentName(kind: LogKind, number: number): string {
  return `${kind}-${String(number).padStart(10, '0')}`;
}

/** The numbers of the segments among these names, rising. */
export function segmentNumbers(kind: LogKind, names: Iterable<string>): number[] {
  const pattern = new RegExp(`^${kind}-\\d{10}$`);
  return Array.from(names)
    .filter((name) => pattern.test(name))
    .map((name) => Number(name.slice(-10)))
    .filter((number) => number > 0 && number < 2 ** 32)
    .sort((a, b) => a - b);
}

export interface FileIdentity {
  /** Drawn when the store is made. It keys the checksums, so a message's body can't pass for a frame. */
  readonly salt: number;
  /** A segment's number. For a checkpoint, that of the first segment after it. */
  readonly number: number;
}

export interface FileHeader extends FileIdentity {
  readonly version: number;
}

export function encodeFileHeader({ salt, number }: FileIdentity): Buffer {
  const header = Buffer.alloc(FILE_HEADER_BYTES);
  MAGIC.copy(header);
  header.writeUInt32LE(FORMAT_VERSION, 4);
  header.writeUInt32LE(salt, 8);
  header.writeUInt32LE(number, 12);
  header.writeUInt32LE(crc32(header.subarray(0, 16)), 16);
  return header;
}

/** Undefined if it is torn or damaged. The checksum is what tells a newer version from a flipped bit. */
export function decodeFileHeader(file: Buffer): FileHeader | undefined {
  if (file.length < FILE_HEADER_BYTES || !MAGIC.equals(file.subarray(0, 4))) return undefined;
  if (file.readUInt32LE(16) !== crc32(file.subarray(0, 16))) return undefined;
  return { version: file.readUInt32LE(4), salt: file.readUInt32LE(8), number: file.readUInt32LE(12) };
}
