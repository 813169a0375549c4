/** Packs records for a far link. Each is deflated with an earlier version as its dictionary, so only its changes take room. */
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { DecodeError, messageOf } from '../../runtime/index.ts';
import type { FrameOf } from '../wire.ts';
import type { EncodedRecord } from './record.ts';

/** No record is longer than the frame that carries it inside a site. */
const MAX_BODY_BYTES = 1024 * 1024;

export type PackedRecord = FrameOf<'records'>['records'][number];

/** `base` is an earlier record of the same broker that the receiver has. */
export function packRecord(
  { boot, sequence, body }: EncodedRecord,
  base: EncodedRecord | undefined,
): PackedRecord {
  return {
    boot,
    sequence,
    base: base && { boot: base.boot === boot ? undefined : base.boot, age: sequence - base.sequence },
    packed: deflateRawSync(body, { dictionary: base?.body }),
  };
}

/** Undefined if `find` doesn't have the base. */
export function unpackRecord(
  { boot, sequence, base, packed }: PackedRecord,
  find: (boot: number, sequence: number) => EncodedRecord | undefined,
): EncodedRecord | undefined {
  const dictionary = base && find(base.boot ?? boot, sequence - base.age)?.body;
  if (base !== undefined && dictionary === undefined) return undefined;
  try {
    return { boot, sequence, body: inflateRawSync(packed, { dictionary, maxOutputLength: MAX_BODY_BYTES }) };
  } catch (error) {
    throw new DecodeError(`a record can't be unpacked: ${messageOf(error)}`);
  }
}
