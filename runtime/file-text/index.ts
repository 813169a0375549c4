/**
 * Turns a file that a person saved into text: the configuration, definitions, a scenario, a piped password. The
 * runtime's own index doesn't export this folder, so that the decoder is loaded only by code that reads such a file.
 */
import { isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/**
 * Decodes as the WHATWG Encoding Standard does: a byte-order mark selects UTF-8 or UTF-16, and is dropped. Other
 * bytes that aren't UTF-8 are Windows-1252, which includes Latin-1. Node 20's `TextDecoder` misreads that one's `€`.
 */
export function fileText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, isUtf8(bytes) ? 'utf-8' : 'windows-1252');
}
