/**
 * Routing keys and the names of headers are bytes on the wire and strings inside. Decoding bad UTF-8 in the usual way
 * would make one string of different bytes. So here, each of its bytes from 0x80 on becomes a lone surrogate from
 * U+DC80 on, which no UTF-8 decodes to. Python's "surrogateescape" does much the same.
 */
import { isUtf8 } from 'node:buffer';

const ESCAPE = 0xdc00;
const LONE_SURROGATE = /\p{Surrogate}/u;
/** Without the `u` flag, so that it sees each half of a surrogate pair. */
const NEITHER_ASCII_NOR_ESCAPE = /[\x80-\udc7f\udd00-\uffff]/;

export function decodeText(buffer: Buffer, start = 0, end = buffer.length): string {
  const text = buffer.toString('utf8', start, end);
  if (!text.includes('\ufffd') || isUtf8(buffer.subarray(start, end))) return text;
  const escape = (char: string): string => String.fromCharCode(ESCAPE + char.charCodeAt(0));
  return buffer.toString('latin1', start, end).replace(/[\x80-\xff]/g, escape);
}

/** False for a string that stands for bytes that aren't UTF-8, or that has no UTF-8 for another reason. */
export function isText(text: string): boolean {
  return !LONE_SURROGATE.test(text);
}

/** The reverse of `decodeText`. */
export function encodeText(text: string): Buffer {
  // Latin-1 keeps the low byte of each code unit.
  return Buffer.from(text, isText(text) || NEITHER_ASCII_NOR_ESCAPE.test(text) ? 'utf8' : 'latin1');
}
