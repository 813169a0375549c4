/** Readers for single values, which come as text from flags and the environment, and typed from TOML. */

/** Its message completes a sentence that starts with the setting and its value. */
export class BadValue extends Error {}

const LONGEST_LABEL = 64;
const YES = ['true', 'yes', 'on', '1'];
const NO = ['false', 'no', 'off', '0'];

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let at = 0; at < a.length; at++) {
    const next = [at + 1];
    for (let index = 0; index < b.length; index++) {
      const replaced = (row[index] as number) + (a[at] === b[index] ? 0 : 1);
      next.push(Math.min(replaced, (row[index + 1] as number) + 1, (next[index] as number) + 1));
    }
    row = next;
  }
  return row[b.length] as number;
}

/** The known word that was most likely meant, if any is close. */
export function closest(word: string, known: readonly string[]): string | undefined {
  const nearest = known
    .map((each) => ({ each, distance: editDistance(word.slice(0, LONGEST_LABEL), each) }))
    .sort((a, b) => a.distance - b.distance)[0];
  if (nearest !== undefined && nearest.distance <= Math.min(2, word.length / 2)) return nearest.each;
  return known.find((each) => word.includes(each) || (word.length > 2 && each.includes(word)));
}

export function exactText(value: unknown): string {
  if (typeof value === 'string') return value;
  throw new BadValue('is not text: write one value, in quotes');
}

export function text(value: unknown): string {
  const isWord = typeof value === 'boolean' || Number.isSafeInteger(value);
  const trimmed = (isWord ? String(value) : exactText(value)).trim();
  if (trimmed === '') throw new BadValue('is empty: give a value or leave it out');
  return trimmed;
}

/** The name of a broker, a subnet or a zone. */
export function label(value: unknown): string {
  const name = text(value).normalize('NFKC');
  if (name.length > LONGEST_LABEL || /\p{Cc}/u.test(name))
    throw new BadValue(`is not a name: use up to ${LONGEST_LABEL} printable characters`);
  return name;
}

export function yesOrNo(value: unknown): boolean {
  const word = text(value).toLowerCase();
  if (!YES.includes(word) && !NO.includes(word)) throw new BadValue('is not allowed: write true or false');
  return YES.includes(word);
}

export function wholeNumber(value: unknown, least: number, most: number): number {
  const digits = typeof value === 'number' ? String(value) : text(value);
  if (!/^\d+$/.test(digits) || Number(digits) < least || Number(digits) > most)
    throw new BadValue(`is not allowed: write a whole number from ${least} to ${most}`);
  return Number(digits);
}

export function oneOf<Word extends string>(value: unknown, words: readonly Word[]): Word {
  const given = text(value).toLowerCase();
  const word = words.find((each) => each === given);
  if (word !== undefined) return word;
  const meant = closest(given, words);
  const advice = meant === undefined ? `write one of ${words.join(', ')}` : `did you mean ${meant}?`;
  throw new BadValue(`is not allowed: ${advice}`);
}

/** So many bytes, or a share of whatever there is. */
export type Amount = { readonly bytes: number } | { readonly percent: number };

/** Needs a unit, unless it is 0: nobody who writes 512 means bytes. */
export function amount(value: unknown): Amount {
  const given = (typeof value === 'number' ? String(value) : text(value)).toLowerCase();
  if (given === '0') return { bytes: 0 };
  const [, digits, unit, prefix, binary] = /^(\d+(?:\.\d+)?)\s*(%|b|([kmgt])(i?)b?)$/.exec(given) ?? [];
  if (digits === undefined || (unit === '%' && Number(digits) > 100))
    throw new BadValue('is not an amount: write a size such as 512MB or 1.5GB, or a share up to 100%');
  if (unit === '%') return { percent: Number(digits) };
  const power = prefix === undefined ? 0 : 'kmgt'.indexOf(prefix) + 1;
  return { bytes: Math.round(Number(digits) * (binary ? 1024 : 1000) ** power) };
}

const TIME_UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
];

/** In milliseconds. Needs a unit, unless it is 0. */
export function duration(value: unknown): number {
  const given = (typeof value === 'number' ? String(value) : text(value)).toLowerCase();
  if (given === '0') return 0;
  const [, digits, unit = ''] = /^(\d{1,9}(?:\.\d+)?)\s*([a-z]+)$/.exec(given) ?? [];
  const unitMs = TIME_UNITS.find(([spelling]) => spelling.test(unit))?.[1];
  if (unitMs === undefined)
    throw new BadValue('is not a time: write a number and a unit, such as 500ms, 1.5s, 10min or 2h');
  return Math.round(Number(digits) * unitMs);
}

/** A list, one item, or items with commas or spaces between them. */
export function items(value: unknown): string[] {
  const all: unknown[] = Array.isArray(value) ? value : [value];
  return [...new Set(all.flatMap((each) => text(each).split(/[\s,;]+/)))].filter((each) => each !== '');
}
