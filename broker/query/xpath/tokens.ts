/** Splits the text of an XPath expression into tokens for the parser. */
import { checkExpressionLength, ExpressionError } from '../expression.ts';
import { LOCAL_NAME } from '../xml/index.ts';

export interface Token {
  /** Whether a name or a `*` is an operator depends on where it stands, so the parser decides. */
  readonly kind: 'number' | 'string' | 'name' | 'mark' | 'end';
  /** The token as it was written, so a string has its quotes. */
  readonly text: string;
  readonly offset: number;
}

const KINDS = ['number', 'string', 'name', 'mark'] as const;
/** Matches one token, with a capturing group for each of `KINDS`. */
const TOKEN = new RegExp(
  [
    String.raw`(\d+(?:\.\d*)?|\.\d+)`,
    `("[^"]*"|'[^']*')`,
    String.raw`(\*|${LOCAL_NAME}(?::(?:\*|${LOCAL_NAME}))?)`,
    String.raw`(//|::|\.\.|!=|<=|>=|[-+=<>|/()[\].@,])`,
  ].join('|'),
  'y',
);

function problemWith(character: string): string {
  if (character === '$') return 'a variable, which nothing can set,';
  if (character === '"' || character === "'") return 'a string without an end starts';
  return `unexpected ${JSON.stringify(character)}`;
}

/** The last token is the `end`. */
export function tokensOf(text: string): Token[] {
  checkExpressionLength(text);
  const tokens: Token[] = [];
  for (let offset = 0; offset < text.length; ) {
    if (' \t\r\n'.includes(text.charAt(offset))) {
      offset++;
      continue;
    }
    TOKEN.lastIndex = offset;
    const found = TOKEN.exec(text);
    const kind = KINDS.find((_kind, at) => found?.[at + 1] !== undefined);
    if (found === null || kind === undefined)
      throw new ExpressionError(problemWith(text.charAt(offset)), offset);
    tokens.push({ kind, text: found[0], offset });
    offset += found[0].length;
  }
  return [...tokens, { kind: 'end', text: '', offset: text.length }];
}
