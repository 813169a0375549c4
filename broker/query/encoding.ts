/** Decodes the bytes of an XML or JSON message body to text, by its byte order mark or its XML declaration. */
import { isUtf8 } from 'node:buffer';
import { BodyError, OverLimit } from './limits.ts';

const DECLARATION = /^<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']/;
const DECLARATION_BYTES = 256;
const OPENING_BYTES = 1024;
/** Programs that build their XML in a UTF-16 string often declare that, and then send it as UTF-8. */
const READ_AS_UTF8 = /^(?:utf-?8|utf-?16|(?:us-)?ascii)$/i;
const LATIN_1 = /^(?:iso[-_]?8859[-_]1|latin-?1)$/i;

function decode(bytes: Buffer, encoding: string): string {
  if (encoding === 'utf-8' && isUtf8(bytes)) return bytes.toString();
  try {
    const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
    // The bytes are decoded as a stream, since some versions of Node otherwise read windows-1252 as Latin-1.
    return decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch (error) {
    if (error instanceof RangeError) throw new OverLimit(`the encoding ${encoding} is unknown`);
    throw new BodyError(`the body isn't valid ${encoding}`);
  }
}

/** XML and JSON start with a byte order mark or an ASCII character, so two bytes tell UTF-16 and its order. */
function unicodeOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || first === 0 ? 'utf-16be' : 'utf-8';
}

/** Decodes UTF-8 or UTF-16, and drops a byte order mark. A string is taken as it is, whatever it declares. */
export function unicodeText(body: Buffer | string): string {
  const text = typeof body === 'string' ? body : decode(body, unicodeOf(body));
  return text.startsWith('\ufeff') ? text.slice(1) : text;
}

export function xmlText(body: Buffer | string): string {
  if (typeof body === 'string') return unicodeText(body);
  const declared = DECLARATION.exec(body.toString('latin1', 0, DECLARATION_BYTES))?.[1];
  if (declared === undefined || READ_AS_UTF8.test(declared)) return unicodeText(body);
  return LATIN_1.test(declared) ? body.toString('latin1') : decode(body, declared);
}

/** Returns the start of a body, after its byte order mark and white space. It is cheap for a body of any size. */
export function openingOf(body: Buffer | string): string {
  if (typeof body === 'string') return body.slice(0, OPENING_BYTES).trimStart();
  return new TextDecoder(unicodeOf(body)).decode(body.subarray(0, OPENING_BYTES)).trimStart();
}
