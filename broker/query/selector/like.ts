/**
 * A selector's LIKE, by the shift-and algorithm: bit N of the state says that the pattern's first N characters can have
 * matched. Each character of the value is looked at once, so no pattern can make it slow.
 */
import { SelectorError, type Token } from './tokens.ts';

interface Pattern {
  /** Bit masks of the positions in the pattern that match any character and, below, those that match each given one. */
  readonly any: bigint;
  readonly exact: ReadonlyMap<string, bigint>;
  /** The mask of the positions that a `%` follows. */
  readonly repeating: bigint;
  readonly last: bigint;
}

function compile({ text, offset }: Token, escape: string | undefined): Pattern {
  const exact = new Map<string, bigint>();
  let [any, repeating, last, escaped] = [0n, 0n, 1n, false];
  for (const character of text) {
    const special: boolean = !escaped;
    escaped = special && character === escape;
    if (escaped) continue;
    if (special && character === '%') {
      repeating |= last;
      continue;
    }
    last <<= 1n;
    if (special && character === '_') any |= last;
    else exact.set(character, (exact.get(character) ?? 0n) | last);
  }
  if (escaped) throw new SelectorError('the escape character ends the pattern', offset);
  return { any, exact, repeating, last };
}

export function likeTest(pattern: Token, escape: string | undefined): (value: string) => boolean {
  const { any, exact, repeating, last } = compile(pattern, escape);
  const anyRest = repeating & last;
  return (value) => {
    let state = 1n;
    for (const character of value) {
      if (state === 0n || (state & anyRest) !== 0n) break;
      state = ((state << 1n) & (any | (exact.get(character) ?? 0n))) | (state & repeating);
    }
    return (state & last) !== 0n;
  };
}
