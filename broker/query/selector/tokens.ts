/** Splits a selector's text into tokens for the parser. */
import { ExpressionError, MAX_EXPRESSION_LENGTH as MAX_LENGTH } from '../expression.ts';

/** Says why a text isn't a valid selector. */
export class SelectorError extends ExpressionError {
  override readonly name = 'SelectorError';
}

export interface Token {
  /** A `mark` is an operator, a bracket, a comma or a keyword, in upper case. */
  readonly kind: 'mark' | 'name' | 'string' | 'integer' | 'float' | 'end';
  readonly text: string;
  readonly offset: number;
}

const KEYWORDS = /^(?:not|and|or|between|like|in|is|escape|null|true|false)$/i;
const SPACE = /\s*/y;

/** The patterns are tried in order. Those of numbers say what may not follow, so that `1x` isn't two tokens. */
const PATTERNS: readonly (readonly [Token['kind'], RegExp])[] = [
  ['integer', /(?:0x[\da-f]+|\d+)l?(?![\p{L}\d_$.])/iuy],
  ['float', /(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?[fd]?(?![\p{L}\d_$.])/iuy],
  ['name', /[\p{L}_$][\p{L}\p{M}\p{N}_$.]*/uy],
  ['mark', /<>|!=|<=|>=|[-+*/%=<>(),]/y],
];

function matchAt(pattern: RegExp, text: string, offset: number): string | undefined {
  pattern.lastIndex = offset;
  return pattern.exec(text)?.[0];
}

/** Reads a string in single quotes or a name in double quotes. A quote inside either is written twice. */
function quoted(text: string, offset: number, quote: string): [Token, end: number] {
  const kind = quote === "'" ? 'string' : 'name';
  let close = text.indexOf(quote, offset + 1);
  while (close >= 0 && text[close + 1] === quote) close = text.indexOf(quote, close + 2);
  if (close < 0) throw new SelectorError(`a quoted ${kind} without an end starts`, offset);
  return [{ kind, text: text.slice(offset + 1, close).replaceAll(quote + quote, quote), offset }, close + 1];
}

function tokenAt(text: string, offset: number): [Token, end: number] {
  const first = String.fromCodePoint(text.codePointAt(offset) ?? 0);
  if (first === "'" || first === '"') return quoted(text, offset, first);
  for (const [kind, pattern] of PATTERNS) {
    const found = matchAt(pattern, text, offset);
    if (found === undefined) continue;
    const keyword = kind === 'name' && KEYWORDS.test(found);
    const token: Token = keyword
      ? { kind: 'mark', text: found.toUpperCase(), offset }
      : { kind, text: found, offset };
    return [token, offset + found.length];
  }
  const problem = /\d/.test(first) ? 'a malformed number' : `unexpected ${JSON.stringify(first)}`;
  throw new SelectorError(problem, offset);
}

/** The last token is the `end`. */
export function tokensOf(text: string): Token[] {
  if (text.length > MAX_LENGTH)
    throw new SelectorError(`the selector passes the limit of ${MAX_LENGTH} characters`, MAX_LENGTH);
  const tokens: Token[] = [];
  for (let offset = 0; ; ) {
    offset += matchAt(SPACE, text, offset)?.length ?? 0;
    if (offset === text.length) return [...tokens, { kind: 'end', text: '', offset }];
    const [token, end] = tokenAt(text, offset);
    tokens.push(token);
    offset = end;
  }
}
