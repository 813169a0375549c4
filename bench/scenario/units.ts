/** Readers of a scenario's single values. Each returns the value, or throws a `BadValue` that says what to write. */
import * as v from 'valibot';
import { checkShape } from '../../runtime/shapes/index.ts';
import { BadValue, parseBytes, parseBytesPerSecond, parseMilliseconds } from '../../runtime/units/index.ts';

export type Read<Value> = (value: unknown) => Value;

const WEEK_MS = 7 * 86_400_000;

export function reader<Value>(schema: v.GenericSchema<unknown, Value>, problem: string): Read<Value> {
  return (value) => checkShape(schema, value, '', () => new BadValue(problem));
}

/** A number that `parse` makes of the value, within limits. */
function within(min: number, max: number, parse: Read<unknown>): v.GenericSchema<unknown, number> {
  return v.pipe(v.unknown(), v.transform(parse), v.number(), v.minValue(min), v.maxValue(max));
}

export const time = reader(
  within(0, WEEK_MS, parseMilliseconds),
  'is not a time: write one with its unit, such as "500ms", "10s" or "30m", up to a week',
);
export const period = reader(within(10, WEEK_MS, time), 'is too short: write at least "10ms"');
/** In bytes a second. */
export const bandwidth = reader(
  within(125, Infinity, parseBytesPerSecond),
  'is not a bandwidth: write one such as "500kbit" or "2mbit", of at least 1kbit',
);
export const rate = reader(
  v.union([
    within(0, 1e7, (value) => value),
    v.pipe(
      v.literal('max'),
      v.transform(() => Infinity),
    ),
  ]),
  'is not a rate: write the messages a second as a number, or "max"',
);
export const yesOrNo = reader(v.boolean(), 'is not allowed: write true or false, without quotes');
export const text = reader(
  v.pipe(v.string(), v.regex(/^\P{Cc}+$/u)),
  'is not allowed: write one line of text, in quotes',
);
export const word = reader(
  v.pipe(v.string(), v.regex(/^\w[\w.-]{0,39}$/)),
  'is not a name: use up to 40 letters, digits, dots and dashes, in quotes',
);

export function size(min: number, max: number): Read<number> {
  const bytes = within(min, max, (value) => (typeof value === 'number' ? value : parseBytes(value)));
  const problem = `is not allowed: write from ${min} to ${max} bytes, as a number or such as "64KB"`;
  return reader(v.pipe(bytes, v.transform(Math.round)), problem);
}

export function whole(min: number, max: number): Read<number> {
  const problem = `is not allowed: write a whole number from ${min} to ${max}, without quotes`;
  return reader(v.pipe(v.number(), v.integer(), v.minValue(min), v.maxValue(max)), problem);
}

export function oneOf<const Word extends string>(words: readonly Word[]): Read<Word> {
  return reader(
    v.picklist(words),
    `is not allowed: write one of ${words.map((each) => `"${each}"`).join(', ')}`,
  );
}

/** Reads one item, or a list of them. */
export function some<Item>(read: Read<Item>, min = 1, max = 250): Read<Item[]> {
  return (value) => {
    const items: unknown[] = Array.isArray(value) ? value : [value];
    if (items.length >= min && items.length <= max) return items.map((item) => read(item));
    throw new BadValue(`is not allowed: list from ${min} to ${max}`);
  };
}
