/** What `init` and `join` both do to a machine. */
import { mkdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { type Flags, type Settings, settingsOver, USUAL_FILE } from '../settings/index.ts';
import { writePrivate } from '../wiring/secrets.ts';

export function fileOf(flags: Flags): string {
  return resolve(flags.config ?? (process.env.OIGY_CONFIG || USUAL_FILE));
}

/** A broker that is set up has an administrator, so it may listen on every network. */
export function firstSettings(flags: Flags, inherited: object = {}): Settings {
  const everywhere = { amqp: '0.0.0.0', http: '0.0.0.0', listen: '0.0.0.0' };
  const data = join(dirname(fileOf(flags)), 'oigy-data');
  return settingsOver({ ...everywhere, data, ...inherited }, flags, process.env);
}

export async function makeDirectory(path: string, mode?: number): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await mkdir(path, { recursive: true, mode });
  } catch (error) {
    throw new SetupError(`can't make the directory ${path} (${messageOf(error)})`);
  }
}

/** Only its owner can read it, as it may hold a password. */
export async function writeConfiguration(file: string, text: string): Promise<void> {
  await makeDirectory(dirname(file));
  await writePrivate(dirname(file), basename(file), Buffer.from(text));
}

/** A command as it must be typed to find that file. */
export function commandWith(file: string, command: string): string {
  const quoted = /^[\w/.-]+$/.test(file) ? file : `'${file.replaceAll("'", "'\\''")}'`;
  return file === fileOf({}) ? `oigy ${command}` : `oigy ${command} --config ${quoted}`;
}
