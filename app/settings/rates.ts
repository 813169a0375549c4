/** Reads the settings `link-capacity` and `peer-capacity`, as bytes a second. */
import { BadValue, parseBytesPerSecond } from '../../runtime/units/index.ts';
import { commaItems, label, numeral, readEntry, refuse } from './values.ts';

const SLOWEST_BYTES_PER_SECOND = 1200;
const FASTEST_BYTES_PER_SECOND = 125e9;
const MOST_PEERS = 64;

interface PeerRate {
  readonly name: string;
  readonly bytesPerSecond: number;
}

/** Reads one link's capacity, such as `2mbit` or `250 kB/s`. */
export function rate(value: unknown): number {
  const bytesPerSecond = Math.round(
    parseBytesPerSecond(numeral(value)) ??
      refuse('is not a rate: write a number and a unit, such as 64kbit, 2mbit or 250kB/s'),
  );
  if (bytesPerSecond < SLOWEST_BYTES_PER_SECOND || bytesPerSecond > FASTEST_BYTES_PER_SECOND)
    throw new BadValue('is not allowed: write a rate from 9.6kbit to 1000gbit');
  return bytesPerSecond;
}

function pairsIn(value: unknown): [string, unknown][] {
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return Object.entries(value);
  return commaItems(value).map((pair) => {
    const at = pair.lastIndexOf('=');
    if (at < 1) throw new BadValue('names no broker: write NAME=RATE, or in the file { NAME = "RATE" }');
    return [pair.slice(0, at), pair.slice(at + 1)];
  });
}

/** A table from brokers' names to rates, or `NAME=RATE` with commas between. */
export function peerRates(value: unknown): PeerRate[] {
  const pairs = pairsIn(value);
  if (pairs.length > MOST_PEERS) throw new BadValue(`names more than ${MOST_PEERS} brokers`);
  const rates = pairs.map(([name, given]) =>
    readEntry(name, () => ({ name: label(name), bytesPerSecond: rate(given) })),
  );
  const twice = rates.find(({ name }, at) => rates.findIndex((other) => other.name === name) < at);
  if (twice !== undefined) throw new BadValue(`names ${JSON.stringify(twice.name)} twice: keep one`);
  return rates;
}
