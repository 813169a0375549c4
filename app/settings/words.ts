/** Values on a command line that are no settings, but are written like them. */
import { formatAddress, parseRemoteAddress } from './address.ts';
import { USUAL_PORTS } from './settings.ts';
import { duration, readAs } from './values.ts';

function read<Value>(what: string, word: string, parse: (word: string) => Value): Value {
  return readAs(
    () => `${what} ${JSON.stringify(word).slice(0, 200)}`,
    () => parse(word),
  );
}

/** In milliseconds. */
export function durationNamed(flag: string, word: string): number {
  return read(flag, word, duration);
}

/** A link port, as HOST:PORT. */
export function linkAddress(what: string, word: string): string {
  return formatAddress(read(what, word, (each) => parseRemoteAddress(each, USUAL_PORTS.listen)));
}
