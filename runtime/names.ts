import { decodeText } from './text.ts';

const SLOTS = 1024;
/** Longer texts seldom come twice. */
const LONGEST_BYTES = 255;
const recent = Array.from({ length: SLOTS }, () => '');

/**
 * Like `decodeText`, with a cache of recent strings, for texts that repeat, such as exchanges and routing keys.
 * Returning the same string again saves decoding it, and saves hashing it in every map that routing looks it up in.
 */
export function decodeName(buffer: Buffer, start: number, end: number): string {
  if (start === end) return '';
  if (end - start > LONGEST_BYTES) return decodeText(buffer, start, end);
  let hash = 0;
  let allBits = 0;
  for (let at = start; at < end; at++) {
    const byte = buffer[at] ?? 0;
    hash = (Math.imul(hash, 31) + byte) | 0;
    allBits |= byte;
  }
  if (allBits >= 0x80) return decodeText(buffer, start, end);

  const slot = hash & (SLOTS - 1);
  const known = recent[slot] ?? '';
  if (known.length === end - start && spells(buffer, start, known)) return known;
  const name = buffer.toString('latin1', start, end);
  recent[slot] = name;
  return name;
}

function spells(buffer: Buffer, start: number, text: string): boolean {
  for (let index = 0; index < text.length; index++) {
    if (buffer[start + index] !== text.charCodeAt(index)) return false;
  }
  return true;
}
