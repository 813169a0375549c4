import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { newPassword } from '../../../../app/cli/input/index.ts';

test.each([
  ['UTF-8', Buffer.from('5€é\n')],
  ['UTF-16, as PowerShell writes it', Buffer.from('\ufeff5€é\r\n', 'utf16le')],
  ['Windows-1252', Buffer.from('5\x80\xe9\r\n', 'latin1')],
])('a password is read from standard input in %s', async (_, bytes) => {
  const stdin = vi.spyOn(process, 'stdin', 'get').mockReturnValue(Readable.from([bytes]));
  onTestFinished(() => stdin.mockRestore());
  expect(await newPassword()).toBe('5€é');
});
