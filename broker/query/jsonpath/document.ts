/** Parses a JSON body for JSONPath, within the limits on size, depth and nodes, and keeping long integers exact. */
import { messageOf, replaceLongIntegers } from '../../../runtime/index.ts';
import { unicodeText } from '../encoding.ts';
import { BodyError, checkBodySize, MAX_DEPTH, MAX_NODES, OverLimit } from '../limits.ts';

/** An integer of 16 digits or more is a `bigint`. */
export type Json =
  null | boolean | number | bigint | string | readonly Json[] | { readonly [name: string]: Json };

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];
/** Setting this bit turns the code of a square bracket into that of a brace, so one comparison finds both. */
const [BRACE_BIT, OPEN, CLOSE] = [0x20, 0x7b, 0x7d];

/** Checks the depth and the number of nodes before the text is parsed, since parsing is what takes the memory. */
function checkShape(text: string): void {
  let [depth, nodes, inString] = [0, 1, false];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) inString = !inString;
    else if (inString) at += Number(code === BACKSLASH);
    else if (code === COMMA) nodes++;
    else if ((code | BRACE_BIT) === CLOSE) depth--;
    else if ((code | BRACE_BIT) === OPEN) {
      nodes++;
      if (++depth > MAX_DEPTH) throw new OverLimit(`values are nested over ${MAX_DEPTH} deep`);
    }
  }
  if (nodes > MAX_NODES) throw new OverLimit(`the body has over ${MAX_NODES} nodes`);
}

/**
 * Puts exact long integers into a parsed value. `quoted` is the same value, parsed with those integers written as
 * strings, because Node 20's parser doesn't expose their digits.
 */
function withExactIntegers(value: Json, quoted: Json): Json {
  if (typeof value === 'number' && typeof quoted === 'string') return BigInt(quoted);
  if (typeof value !== 'object' || value === null) return value;
  const [members, twins] = [value, quoted] as [Record<string, Json>, Record<string, Json>];
  for (const name of Object.keys(members))
    members[name] = withExactIntegers(members[name] as Json, twins[name] as Json);
  return value;
}

/** Throws a `BodyError`. */
export function parseJson(body: Buffer | string): Json {
  checkBodySize(body);
  const text = unicodeText(body);
  checkShape(text);
  try {
    const value = JSON.parse(text) as Json;
    const quoted = replaceLongIntegers(text, (literal) => `"${literal}"`);
    return quoted === text ? value : withExactIntegers(value, JSON.parse(quoted) as Json);
  } catch (error) {
    // Not its message, which quotes the body to whoever may list the topics.
    const position = / at position (\d+)/.exec(messageOf(error))?.[1];
    throw new BodyError(`malformed JSON${position ? ` at character ${Number(position) + 1}` : ''}`);
  }
}
