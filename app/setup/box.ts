/** What `init` and `join` both do to a machine. */
import { mkdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { type Flags, type Settings, settingsOver, USUAL_FILE, USUAL_PORTS } from '../settings/index.ts';
import { claim } from '../wiring/ports.ts';
import { writePrivate } from '../wiring/secrets.ts';

const EVERYWHERE = '0.0.0.0';
const PORTS_TRIED = 100;

export function fileOf(flags: Flags): string {
  return resolve(flags.config ?? (process.env.OIGY_CONFIG || USUAL_FILE));
}

/** `base` stands in for the file that is to be written, so flags and the environment override it. */
export function firstSettings(flags: Flags, base: object = {}): Settings {
  const data = join(dirname(fileOf(flags)), 'oigy-data');
  // A broker that is set up has an administrator, so it may listen on every network.
  const everywhere = { amqp: EVERYWHERE, http: EVERYWHERE, listen: EVERYWHERE };
  return settingsOver({ ...everywhere, data, ...base }, flags, process.env);
}

async function isFree(port: number): Promise<boolean> {
  try {
    await claim('', { host: EVERYWHERE, port });
    return true;
  } catch {
    return false;
  }
}

/** The next free port in place of each usual one that is taken, as by another broker on this machine. */
export async function freePorts(flags: Flags): Promise<Record<string, string>> {
  const chosen: Record<string, string> = {};
  for (const name of ['amqp', 'http', 'listen'] as const) {
    if (flags[name] !== undefined || process.env[`OIGY_${name.toUpperCase()}`]) continue;
    const usual = USUAL_PORTS[name];
    let port = usual;
    while (port < usual + PORTS_TRIED && !(await isFree(port))) port++;
    if (port === usual || port === usual + PORTS_TRIED) continue;
    chosen[name] = `${EVERYWHERE}:${port}`;
    process.stderr.write(`Port ${usual} is in use, so ${name} is set to ${port}.\n`);
  }
  return chosen;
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
