/** What `oigy definitions export` and `import` do: they move RabbitMQ's JSON between a file and the HTTP API. */
import { createReadStream } from 'node:fs';
import * as v from 'valibot';
import { fileText } from '../../../runtime/file-text/index.ts';
import { failure, messageOf, SetupError } from '../../../runtime/index.ts';
import { anObject } from '../../../runtime/shapes/index.ts';
import { replaceFile } from '../../backup/index.ts';
import type { ImportReport } from '../../http/api/definitions/index.ts';
import { parseDefinitions } from '../../http/index.ts';
import type { RemoteFlags } from '../declare/index.ts';
import { readAll } from '../input/index.ts';
import { AMISS, jsonText, say, show, table, tell } from '../output/index.ts';
import { ask, path, Refusal, remoteOf } from '../remote/index.ts';
import { GUEST_ENDS } from './access.ts';

const LARGEST_FILE_BYTES = 64 * 1024 * 1024;
/** V8's error for bad JSON quotes this many characters before the unexpected one. */
const QUOTED_BEFORE = 10;

type Flags = RemoteFlags & { readonly vhost?: string };

const routeOf = ({ vhost }: Flags): string => `/api/definitions${vhost === undefined ? '' : path`/${vhost}`}`;

export async function exportTo(file: string | undefined, flags: Flags): Promise<void> {
  const text = jsonText(await ask(flags, 'GET', routeOf(flags)), 2);
  if (file === undefined || file === '-') return say(text);
  await replaceFile(file, `${text}\n`);
  tell(
    flags,
    { file },
    `Wrote ${file}.${flags.vhost === undefined ? " It holds the users' password hashes." : ''}`,
  );
}

/**
 * Rewords an error of `JSON.parse` with a line number. The text that the error quotes may hold a password, so it is
 * only used to find the line.
 */
function complaintOf(text: string, message: string): string {
  const inLine = (at: number, problem: string): string =>
    ` line ${text.slice(0, at).split('\n').length} is not valid JSON: ${problem}`;
  const [, problem, position] = /^(.*?)(?: in JSON)? at position (\d+)/.exec(message) ?? [];
  if (problem !== undefined) return inLine(Number(position), problem);
  const [, token, isCut, quoted] = /^Unexpected token '(.+?)', (\.{3})?"(.*)"/s.exec(message) ?? [];
  if (token === undefined || quoted === undefined)
    return ' is not valid JSON: it ends early, or has a stray word';
  return inLine(
    text.indexOf(quoted) + (isCut ? QUOTED_BEFORE : quoted.indexOf(token)),
    `unexpected ${token}`,
  );
}

function parsed(name: string, text: string): object {
  if (text.trim() === '') throw new SetupError(`${name} is empty`);
  let json: unknown;
  try {
    json = parseDefinitions(text);
  } catch (error) {
    throw new SetupError(`${name}${complaintOf(text, messageOf(error))}`);
  }
  if (v.is(anObject, json)) return json;
  throw new SetupError(`${name} must hold a JSON object, with lists such as "queues" in it`);
}

export async function importFrom(file: string, flags: Flags): Promise<number> {
  const [name, input] = file === '-' ? ['standard input', process.stdin] : [file, createReadStream(file)];
  const bytes = await readAll(input, name, LARGEST_FILE_BYTES).catch(failure(`can't read ${name}`));
  const definitions = parsed(name, fileText(bytes));
  const remote = await remoteOf(flags);
  const report = await remote.call<ImportReport>('POST', routeOf(flags), definitions);
  const isLockedOut = await remote.get('/api/whoami').then(
    () => false,
    (error: unknown) => error instanceof Refusal && error.status === 401,
  );
  const { imported, left_out: leftOut } = report;
  show(flags, report, () => {
    const counts = Object.entries(imported).map(
      ([section, count]) => `${section.replace('_', ' ')}: ${count}`,
    );
    say(counts.length === 0 ? 'Imported nothing.' : `Imported ${counts.join(', ')}.`);
    if (isLockedOut)
      say(
        remote.settings.user === undefined
          ? GUEST_ENDS
          : 'Your user now has the password that it has in the file.',
      );
    if (leftOut.length === 0) return;
    say('\nNot carried over:');
    table(
      leftOut,
      {
        what: ({ kind }) => kind,
        vhost: ({ vhost }) => vhost,
        name: ({ name }) => name,
        why: ({ reason }) => reason,
      },
      '',
    );
  });
  return leftOut.length === 0 ? 0 : AMISS;
}
