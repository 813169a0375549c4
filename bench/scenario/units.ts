/** Readers of a scenario's single values. */

/** Its message completes a sentence that starts with the key and its value. */
export class BadValue extends Error {}

export type Read<Value> = (value: unknown) => Value;

const DAY_MS = 86_400_000;
const TIMES = { ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000 };
const SIZES = { b: 1, kb: 1e3, mb: 1e6, kib: 1024, mib: 1024 ** 2 };
const SPEEDS = { bit: 1 / 8, kbit: 1e3 / 8, mbit: 1e6 / 8, gbit: 1e9 / 8 };

/** NaN unless it is a number with one of these units. */
function measured(value: unknown, units: Record<string, number>): number {
  const given = typeof value === 'string' ? value.trim().toLowerCase() : '';
  const [, digits, unit = ''] = /^(\d+(?:\.\d+)?)\s*([a-z]+)$/.exec(given) ?? [];
  return Object.hasOwn(units, unit) ? Number(digits) * (units[unit] as number) : Number.NaN;
}

export function time(value: unknown): number {
  const ms = value === 0 || value === '0' ? 0 : measured(value, TIMES);
  if (ms <= 7 * DAY_MS) return ms;
  throw new BadValue('is not a time: write one with its unit, such as "500ms", "10s" or "30m", up to a week');
}

export function period(value: unknown): number {
  if (time(value) >= 10) return time(value);
  throw new BadValue('is too short: write at least "10ms"');
}

export function size(least: number, most: number): Read<number> {
  return (value) => {
    const bytes = typeof value === 'number' ? value : measured(value, SIZES);
    if (bytes >= least && bytes <= most) return Math.round(bytes);
    throw new BadValue(`is not allowed: write from ${least} to ${most} bytes, as a number or such as "64KB"`);
  };
}

/** In bytes a second. */
export function bandwidth(value: unknown): number {
  const speed = measured(typeof value === 'string' ? value.replace(/\/s$/, '') : value, SPEEDS);
  if (speed >= 125) return speed;
  throw new BadValue('is not a bandwidth: write one such as "500kbit" or "2mbit", of at least 1kbit');
}

export function whole(least: number, most: number): Read<number> {
  return (value) => {
    if (Number.isInteger(value) && (value as number) >= least && (value as number) <= most)
      return value as number;
    throw new BadValue(`is not allowed: write a whole number from ${least} to ${most}, without quotes`);
  };
}

export function rate(value: unknown): number {
  if (value === 'max') return Infinity;
  if (typeof value === 'number' && value >= 0 && value <= 1e7) return value;
  throw new BadValue('is not a rate: write the messages a second as a number, or "max"');
}

export function yesOrNo(value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  throw new BadValue('is not allowed: write true or false, without quotes');
}

export function text(value: unknown): string {
  if (typeof value === 'string' && value !== '' && !/\p{Cc}/u.test(value)) return value;
  throw new BadValue('is not allowed: write one line of text, in quotes');
}

export function word(value: unknown): string {
  if (typeof value === 'string' && /^\w[\w.-]{0,39}$/.test(value)) return value;
  throw new BadValue('is not a name: use up to 40 letters, digits, dots and dashes, in quotes');
}

export function oneOf<const Word extends string>(words: readonly Word[]): Read<Word> {
  return (value) => {
    const found = words.find((each) => each === value);
    if (found !== undefined) return found;
    throw new BadValue(`is not allowed: write one of ${words.map((each) => `"${each}"`).join(', ')}`);
  };
}

/** One item, or a list of them. */
export function some<Item>(read: Read<Item>, least = 1, most = 250): Read<Item[]> {
  return (value) => {
    const items: unknown[] = Array.isArray(value) ? value : [value];
    if (items.length >= least && items.length <= most) return items.map((item) => read(item));
    throw new BadValue(`is not allowed: list from ${least} to ${most}`);
  };
}
