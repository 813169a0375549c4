/** Formats numbers, times and names for the page. An unknown figure is shown as a dash. */
import type { Backlog } from './rows.ts';

type Figure = number | null | undefined;

const UNKNOWN = '–';

const formats = [0, 1, 2].map(
  (maximumFractionDigits) => new Intl.NumberFormat('en', { maximumFractionDigits }),
);
const lists = new Intl.ListFormat('en');

function known(value: Figure, write: (value: number) => string): string {
  return typeof value === 'number' ? write(value) : UNKNOWN;
}

/** Keeps two decimals below 1, and one below 10. */
function rounded(value: number): string {
  return (formats[value < 1 ? 2 : value < 10 ? 1 : 0] as Intl.NumberFormat).format(value);
}

export const count = (value: Figure): string => known(value, rounded);

export const rate = (value: Figure): string => known(value, (perSecond) => `${rounded(perSecond)}/s`);

export const duration = (value: Figure): string =>
  known(value, (ms) => (ms < 1000 ? `${rounded(ms)} ms` : `${rounded(ms / 1000)} s`));

export const bytes = (value: Figure): string =>
  known(value, (size) => {
    const step = Math.min(3, Math.floor(Math.log10(Math.max(1, size)) / 3));
    return `${rounded(size / 1000 ** step)} ${['B', 'kB', 'MB', 'GB'][step]}`;
  });

export const bitRate = (bytesPerSecond: Figure): string =>
  known(bytesPerSecond, (value) => bytes(8 * value).replace('B', 'bit/s'));

/** Such as "41 messages, 8 kB, the oldest for 5 min". */
export function backlog({ messages, bytes: size, oldest_age_ms: ms }: Backlog): string {
  return messages === 0
    ? 'Nothing'
    : `${plural(messages, 'message')}, ${bytes(size)}, the oldest for ${span(ms)}`;
}

export function span(ms: number): string {
  const seconds = ms / 1000;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

export function ago(ms: number): string {
  return ms < 5000 ? 'just now' : `${span(ms)} ago`;
}

export function plural(value: number, noun: string, nouns = `${noun}s`): string {
  return `${count(value)} ${value === 1 ? noun : nouns}`;
}

/** Joins names into a phrase such as "a, b, and 7 more". */
export function listed(names: readonly string[], most = 4): string {
  if (names.length <= most) return lists.format(names);
  return lists.format([...names.slice(0, most - 1), `${names.length - most + 1} more`]);
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.!?]$/.test(text) ? '' : '.'}`;
}

export function clipped(text: string, longest = 400): string {
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}

export function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}
