import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { fileText } from '../../../runtime/file-text/index.ts';
import { SetupError } from '../../../runtime/index.ts';
import { readAll } from './streams.ts';

const LONGEST_BYTES = 4096;

async function askTwice(): Promise<string> {
  const hidden = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: hidden, terminal: true, historySize: 0 });
  const lines = terminal[Symbol.asyncIterator]();
  const ask = async (question: string): Promise<string> => {
    process.stderr.write(question);
    const line = await lines.next();
    process.stderr.write('\n');
    if (line.done) throw new SetupError('no password was given');
    return line.value;
  };
  try {
    const password = await ask('New password: ');
    if (password !== (await ask('Again: '))) throw new SetupError("the two passwords aren't the same");
    return password;
  } finally {
    terminal.close();
  }
}

/**
 * Asks for a password twice on a terminal, or reads it from standard input. There is no flag for a password, because
 * other users of the machine could read it in `ps`.
 */
export async function newPassword(): Promise<string> {
  if (process.stdin.isTTY) return askTwice();
  const password = fileText(await readAll(process.stdin, 'the password', LONGEST_BYTES)).replace(
    /[\r\n]+$/,
    '',
  );
  if (password === '' || /[\r\n]/.test(password))
    throw new SetupError('give the password as one line on standard input');
  return password;
}
