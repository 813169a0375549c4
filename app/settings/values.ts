/**
 * Readers for the values of settings, which come as text from flags and the environment, and typed from TOML. Each
 * throws a `BadValue` that says what to write instead.
 */

import { SetupError } from '../../runtime/index.ts';
import { BadValue, parseBytes, parseMilliseconds, parseSwitch } from '../../runtime/units/index.ts';

const LONGEST_LABEL = 64;

/** Throws a `BadValue`, where an expression is needed. */
export function refuse(problem: string): never {
  throw new BadValue(problem);
}

/** Runs a reader, and makes its `BadValue` a `SetupError` that starts with `subject`: the setting and its value. */
export function readAs<Value>(subject: () => string, read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    throw error instanceof BadValue ? new SetupError(`${subject()} ${error.message}`) : error;
  }
}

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
  return typeof value === 'string' ? value : refuse('is not text: write one value, in quotes');
}

export function text(value: unknown): string {
  const isWord = typeof value === 'boolean' || Number.isSafeInteger(value);
  return (
    (isWord ? String(value) : exactText(value)).trim() || refuse('is empty: give a value or leave it out')
  );
}

/** As `text`, but any number passes, so that its reader can say what is wrong with it. */
export const numeral = (value: unknown): string => (typeof value === 'number' ? String(value) : text(value));

/** The name of a broker, a subnet or a zone. */
export function label(value: unknown): string {
  const name = text(value).normalize('NFKC');
  if (name.length > LONGEST_LABEL || /\p{Cc}/u.test(name))
    throw new BadValue(`is not a name: use up to ${LONGEST_LABEL} printable characters`);
  return name;
}

export function yesOrNo(value: unknown): boolean {
  return parseSwitch(text(value)) ?? refuse('is not allowed: write true or false');
}

export function wholeNumber(value: unknown, least: number, most: number): number {
  const digits = numeral(value);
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

/** A number of bytes, or a share of the whole disk or memory. */
export type Amount = { readonly bytes: number } | { readonly percent: number };

/** Reads a size or a percentage. A size other than 0 needs a unit, since nobody who writes 512 means bytes. */
export function amount(value: unknown): Amount {
  const given = numeral(value);
  const percent = Number(/^(\d+(?:\.\d+)?)\s*%$/.exec(given)?.[1]);
  if (percent <= 100) return { percent };
  const bytes =
    parseBytes(given) ??
    refuse('is not an amount: write a size such as 512MB or 1.5GB, or a share up to 100%');
  return { bytes: Math.round(bytes) };
}

/** Returns whole milliseconds. */
export function duration(value: unknown): number {
  const ms = parseMilliseconds(numeral(value));
  return Math.round(
    ms ?? refuse('is not a time: write a number and a unit, such as 500ms, 1.5s, 10min or 2h'),
  );
}

/** A list, one item, or items with commas or spaces between them. */
export function items(value: unknown): string[] {
  const all: unknown[] = Array.isArray(value) ? value : [value];
  return [...new Set(all.flatMap((each) => text(each).split(/[\s,;]+/)))].filter((each) => each !== '');
}

/** As `items`, for items that may have spaces in them, such as names. */
export function commaItems(value: unknown): string[] {
  const all = [value].flat().flatMap((each: unknown) => numeral(each).split(','));
  return all.map((each) => each.trim()).filter((each) => each !== '');
}

/** Runs the reader of one entry of a table, and has its `BadValue` name that entry. */
export function readEntry<Value>(name: string, read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof BadValue)) throw error;
    const quoted = JSON.stringify(name.trim().slice(0, LONGEST_LABEL));
    throw new BadValue(`has an entry for ${quoted} that ${error.message}`);
  }
}
