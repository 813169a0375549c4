/** Reads command-line values that aren't settings but are written like them, such as `--wait 5s`. */
import { formatAddress, parseLinkAddress } from './address.ts';
import { USUAL_PORTS } from './settings.ts';
import { duration, readAs } from './values.ts';

function read<Value>(what: string, word: string, parse: (word: string) => Value): Value {
  return readAs(
    () => `${what} ${JSON.stringify(word).slice(0, 200)}`,
    () => parse(word),
  );
}

/** Returns milliseconds. `flag` names the value in an error. */
export function durationNamed(flag: string, word: string): number {
  return read(flag, word, duration);
}

/** Checks the address of another broker's `listen` port, and returns it with its port. */
export function linkAddress(what: string, word: string): string {
  return formatAddress(read(what, word, (each) => parseLinkAddress(each, USUAL_PORTS.listen)));
}
