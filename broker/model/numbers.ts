/**
 * Readers for numbers that a broker increases after reading them. The encoding ends at 2^53, so a value near that, from
 * a damaged file or a faulty member, would crash the next write.
 */
import { DecodeError, type Reader, type schema } from '../../runtime/index.ts';

/** No healthy broker reaches this: in milliseconds it is 35,000 years. */
const CEILING = 2 ** 50;

/**
 * Reads a time, age, sequence or count of returns. A huge one is capped and not refused, so the record stays readable.
 */
export function readGrowing(input: Reader): number {
  return Math.min(input.uint(), CEILING);
}

/** Reads a message's counter. That identifies the message, so it is refused where other numbers are capped. */
export function readCounter(input: Reader): number {
  const counter = input.uint();
  if (counter === Number.MAX_SAFE_INTEGER) throw new DecodeError("a counter's range would end at 2^53");
  return counter;
}

export const growingCodec: schema.Codec<number> = {
  write: (out, value) => out.uint(value),
  read: readGrowing,
};
/** The size of an id set. It is clamped, because the ranges that a faulty member claims can add up past 2^53. */
export const idCountCodec: schema.Codec<number> = {
  write: (out, value) => out.uint(Math.min(Math.max(value, 0), CEILING)),
  read: readGrowing,
};
export const counterCodec: schema.Codec<number> = {
  write: (out, value) => out.uint(value),
  read: readCounter,
};
