import { expect, test } from 'vitest';
import { fileText } from '../../../runtime/file-text/index.ts';

const TEXT = 'Zürich “5 €”';

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a byte-order mark', Buffer.from(`\ufeff${TEXT}`)],
  ['UTF-16LE', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16()],
  ['Windows-1252', Buffer.from('Z\xfcrich \x935 \x80\x94', 'latin1')],
])('a file in %s is read', (_, bytes) => expect(fileText(bytes)).toBe(TEXT));
