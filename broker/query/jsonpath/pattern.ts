/** The patterns of `match()` and `search()`: I-Regexp (RFC 9485), run by RE2, which never backtracks. */
import { RE2JS, RE2JSException } from 're2js';
import { MAX_NESTING } from '../expression.ts';
import type { WorkBudget } from '../limits.ts';

/** The longest pattern, measured with its counted repeats written out. */
export const MAX_PATTERN_SIZE = 2000;
const COMPILE_STEPS = 200;
/** A class such as `\p{L}` has hundreds of ranges, which are copied when it is compiled. */
const CATEGORY_SIZE = 10;

const CATEGORY = String.raw`\\[pP]\{(?:L[lmotu]?|M[cen]?|N[dlo]?|P[c-fios]?|Z[lps]?|S[ckmo]?|C[cfno]?)\}`;
const ESCAPE = String.raw`\\[-()*+.?[\\\]^nrt{|}]`;
const MEMBER = String.raw`(?:[^-[\\\]]|${ESCAPE})`;
const ITEM = `(?:${MEMBER}(?:-${MEMBER})?|${CATEGORY})`;
const CLASS = String.raw`\[\^?(?:-|${ITEM})${ITEM}*-?\]`;
const ATOM = new RegExp(String.raw`${CLASS}|${CATEGORY}|${ESCAPE}|[^()*+?[\\\]{|}]`, 'uy');
const QUANTIFIER = /[*+?]|\{(\d+)(?:,(\d*))?\}/y;

export interface Pattern {
  test(text: string, budget: WorkBudget): boolean;
}

/** Translates a pattern to RE2's syntax. Returns undefined if it is no I-Regexp, or is too large. */
function translate(pattern: string): { readonly source: string; readonly size: number } | undefined {
  const outer: number[] = [];
  let [source, size, at] = ['', 0, 0];
  while (at < pattern.length) {
    ATOM.lastIndex = at;
    const atom = ATOM.exec(pattern)?.[0];
    const mark = atom === undefined ? pattern.charAt(at) : undefined;
    at += atom?.length ?? 1;
    let pieceSize: number;
    if (mark === '(' || mark === '|') {
      source += mark === '(' ? '(?:' : '|';
      if (mark === '(' && outer.push(size) > MAX_NESTING) return undefined;
      size = mark === '(' ? 0 : size + 1;
      continue;
    } else if (mark === ')' && outer.length > 0) {
      source += mark;
      [pieceSize, size] = [size + 1, outer.pop() as number];
    } else if (atom !== undefined) {
      source += atom === '.' ? String.raw`[^\n\r]` : atom;
      pieceSize = 1 + CATEGORY_SIZE * (atom.split(/\\[pP]/).length - 1);
    } else return undefined;
    QUANTIFIER.lastIndex = at;
    const [quantifier = '', least, most] = QUANTIFIER.exec(pattern) ?? [];
    source += quantifier;
    at += quantifier.length;
    size += pieceSize * Math.max(Number(most || least || 1), 1);
    if (size > MAX_PATTERN_SIZE) return undefined;
  }
  return outer.length === 0 ? { source, size } : undefined;
}

/** Returns undefined if the pattern is no I-Regexp, or is too large. Pass `budget` for one that comes from a body. */
export function compilePattern(pattern: string, whole: boolean, budget?: WorkBudget): Pattern | undefined {
  budget?.spend(pattern.length);
  const translated = pattern.length > MAX_PATTERN_SIZE ? undefined : translate(pattern);
  if (translated === undefined) return undefined;
  const { source, size } = translated;
  budget?.spend(COMPILE_STEPS * (size + 1));
  try {
    const compiled = RE2JS.compile(source);
    return {
      test(text, running) {
        running.spend(Math.ceil(((text.length + 8) * (size + 4)) / 4));
        // RE2JS's shortcuts are avoided: they keep an automaton for each pattern, which grows with the text it has
        // read.
        const matcher = compiled.matcher(text);
        return whole ? matcher.matches() : matcher.find();
      },
    };
  } catch (error) {
    if (error instanceof RE2JSException) return undefined;
    throw error;
  }
}
