import { messageOf } from '../../../runtime/index.ts';
import { unicodeText } from '../encoding.ts';
import { BodyError, checkBodySize, MAX_DEPTH, MAX_NODES } from '../limits.ts';

export type Json = null | boolean | number | string | readonly Json[] | { readonly [name: string]: Json };

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];
/** With this bit set, square brackets are braces. */
const [BRACE_BIT, OPEN, CLOSE] = [0x20, 0x7b, 0x7d];

/** Before the text is parsed, which would take the memory. */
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
      if (++depth > MAX_DEPTH) throw new BodyError(`values are nested over ${MAX_DEPTH} deep`);
    }
  }
  if (nodes > MAX_NODES) throw new BodyError(`the body has over ${MAX_NODES} nodes`);
}

/** Throws a `BodyError`. */
export function parseJson(body: Buffer | string): Json {
  checkBodySize(body);
  const text = unicodeText(body);
  checkShape(text);
  try {
    return JSON.parse(text) as Json;
  } catch (error) {
    // Not its message, which quotes the body to whoever may list the topics.
    const position = / at position (\d+)/.exec(messageOf(error))?.[1];
    throw new BodyError(`malformed JSON${position ? ` at character ${Number(position) + 1}` : ''}`);
  }
}
