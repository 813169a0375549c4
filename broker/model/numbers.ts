/** The numbers that a broker adds to after it has read them from a link or a file. Codecs stop at 2^53. */
import { DecodeError, type Reader, type schema } from '../../runtime/index.ts';

/** No sound broker gets here: as a time it is 35,000 years. */
const CEILING = 2 ** 50;

/** A time, an age, a sequence or a count of returns. It is capped, not refused, so what was written can be read. */
export function readGrowing(input: Reader): number {
  return Math.min(input.uint(), CEILING);
}

/** A message's counter. It names the message, so it can't be capped. */
export function readCounter(input: Reader): number {
  const counter = input.uint();
  if (counter === Number.MAX_SAFE_INTEGER) throw new DecodeError("a counter's range would end at 2^53");
  return counter;
}

export const growingCodec: schema.Codec<number> = {
  write: (out, value) => out.uint(value),
  read: readGrowing,
};
/** How many ids a set has. The ranges that a faulty member claims can add up past 2^53, where sums aren't exact. */
export const idCountCodec: schema.Codec<number> = {
  write: (out, value) => out.uint(Math.min(Math.max(value, 0), CEILING)),
  read: readGrowing,
};
export const counterCodec: schema.Codec<number> = {
  write: (out, value) => out.uint(value),
  read: readCounter,
};
