/**
 * Reads sizes, times, bandwidths and switches as people write them, for settings, flags and benchmark scenarios.
 * A reader returns undefined for what it doesn't understand. Its caller sets the limits, rounds and words the error.
 */

/** A value that can't be used. Its message completes a sentence that starts with the value's name and the value. */
export class BadValue extends Error {}

const TIME_UNITS: readonly (readonly [spelling: RegExp, ms: number])[] = [
  [/^(ms|msecs?|milliseconds?)$/i, 1],
  [/^(s|secs?|seconds?)$/i, 1000],
  [/^(m|mins?|minutes?)$/i, 60_000],
  [/^(h|hrs?|hours?)$/i, 3_600_000],
  [/^(d|days?)$/i, 86_400_000],
];

/** A value may be text, as from a flag, or have a type, as from TOML. */
function match(pattern: RegExp, value: unknown): (string | undefined)[] {
  const isScalar = ['string', 'number', 'boolean'].includes(typeof value);
  return (isScalar && pattern.exec(String(value).trim())) || [];
}

const powerOf = (prefix = ''): number => ['', 'k', 'm', 'g', 't'].indexOf(prefix.toLowerCase());

/** Reads `512MB`, `1.5 GiB` or `64k`. Only 0 needs no unit. */
export function parseBytes(value: unknown): number | undefined {
  const [all, digits = 0, prefix, binary] = match(/^(?:0|(\d+(?:\.\d+)?)\s*(?:b|([kmgt])(i?)b?))$/i, value);
  return all === undefined ? undefined : Number(digits) * (binary ? 1024 : 1000) ** powerOf(prefix);
}

/** Reads `500ms`, `1.5 s` or `10 minutes`. Only 0 needs no unit. */
export function parseMilliseconds(value: unknown): number | undefined {
  const [all, digits, unit = ''] = match(/^(?:0|(\d{1,9}(?:\.\d+)?)\s*([a-z]+))$/i, value);
  if (all === '0') return 0;
  const unitMs = TIME_UNITS.find(([spelling]) => spelling.test(unit))?.[1];
  return unitMs && Number(digits) * unitMs;
}

/** Reads `2mbit`, `2 Mbit/s`, `2Mbps` or `250 kB/s`. `2mb` could mean bits or bytes, so it isn't read. */
export function parseBytesPerSecond(value: unknown): number | undefined {
  const [, digits, prefix, unit = ''] = match(/^(\d+(?:\.\d+)?)\s*([kmg]?)\s*([a-z/]+)$/i, value);
  const perSecond = Number(digits) * 1000 ** powerOf(prefix);
  if (/^B(\/[sS]|ps)$/.test(unit) || /^bytes?(\/s)?$/i.test(unit)) return perSecond;
  return /^(bits?(\/s)?|bps|b\/s)$/i.test(unit) ? perSecond / 8 : undefined;
}

/** Reads `true`, `yes`, `on` or `1`, and their opposites. */
export function parseSwitch(value: unknown): boolean | undefined {
  const [all, on] = match(/^(?:(true|yes|on|1)|false|no|off|0)$/i, value);
  return all === undefined ? undefined : on !== undefined;
}
