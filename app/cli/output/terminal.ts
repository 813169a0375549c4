/**
 * The process's own terminal: writes to standard output and standard error, notices failed writes, and hears Ctrl-C.
 */
import { fstatSync, writeFileSync } from 'node:fs';
import { styleText } from 'node:util';
import { messageOf, SetupError } from '../../../runtime/index.ts';

/** Colours only a terminal, and heeds NO_COLOR. */
export function paint(style: Parameters<typeof styleText>[0], text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

/** Escapes control characters. Names come from users and peers, and must not move the cursor or forge a line. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** The exit status of a command that did its work, but found or left something amiss. */
export const AMISS = 2;

const STDOUT = 1;
let isToFile: boolean | undefined;
let firstFailure: SetupError | undefined;

function print(text: string | Buffer, done: (error?: unknown) => void): void {
  if (!(isToFile ??= fstatSync(STDOUT).isFile())) return void process.stdout.write(text, done);
  // A file is written directly, because Node's stream reports success when a full disk cuts a write short.
  try {
    writeFileSync(STDOUT, text);
  } catch (error) {
    return done(error);
  }
  done();
}

const unwritten = (error: unknown): SetupError =>
  new SetupError(`can't write the output (${messageOf(error)})`);

export function say(line = ''): void {
  print(`${line}\n`, (error) => {
    if (error && isToFile) firstFailure ??= unwritten(error);
  });
}

/** The first failure of `say` to write to a file. Failures on a pipe don't count, as `head` closes one on purpose. */
export function failureToSay(): SetupError | undefined {
  return firstFailure;
}

/** Writes and waits for the reader, for output that may be endless. Rejects once the reader has gone. */
export function written(line: string | Buffer): Promise<void> {
  return new Promise((resolve, reject) => {
    print(line, (error) => (error ? reject(unwritten(error)) : resolve()));
  });
}

/** Prints a problem as one line on standard error. */
export function complain(problem: string): void {
  process.stderr.write(`oigy: ${printable(problem.trim().replace(/\s*\n\s*/g, ' '))}\n`);
}

/** Resolves at the first SIGINT or SIGTERM. A later one ends the process at once. */
export function interrupted(): Promise<NodeJS.Signals> {
  // Under npm one Ctrl-C arrives twice: from the terminal, and passed on by npm.
  const echoMs = 500;
  return new Promise((resolve) => {
    let firstMs: number | undefined;
    const heard = (signal: NodeJS.Signals): void => {
      firstMs ??= performance.now();
      if (performance.now() - firstMs > echoMs) process.exit(1);
      resolve(signal);
    };
    process.on('SIGINT', heard).on('SIGTERM', heard);
  });
}
