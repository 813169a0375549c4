/** The steps that `init` and `join` share: choosing settings and free ports, and writing the files. */
import { basename, dirname, join } from 'node:path';
import { failure, isLoopback } from '../../runtime/index.ts';
import type { Keyring } from '../../topology/index.ts';
import { type Authority, saveAuthority, saveRoot } from '../authority/index.ts';
import {
  type Address,
  fileOf,
  type Flags,
  formatAddress,
  type Settings,
  settingsOver,
  USUAL_PORTS,
} from '../settings/index.ts';
import { makeDirectoryFor, ownerAt, writePrivate } from '../data-directory/index.ts';
import { bindOnce, refuseHalfTls } from '../network/index.ts';

const EVERYWHERE = '0.0.0.0';
const PORTS_TRIED = 100;

/** The default for a TLS port: on every network, unless the plain port was limited to one or is 0 (any free port). */
function secureBeside(plain: Address, usualPort: number): Address {
  if (plain.port === 0) return plain;
  return { host: isLoopback(plain.host) ? EVERYWHERE : plain.host, port: usualPort };
}

/** The settings for a new configuration file. `base` stands in for the file, so flags and variables override it. */
export function firstSettings(flags: Flags, base: object = {}): Settings {
  const data = join(dirname(fileOf(flags)), 'oigy-data');
  // A broker that is set up has an administrator, so its encrypted ports may be on every network.
  const over = (ports: object): Settings =>
    settingsOver({ listen: EVERYWHERE, data, ...ports, ...base }, flags, process.env);
  const { amqp, http } = over({});
  const settings = over({
    amqps: formatAddress(secureBeside(amqp, USUAL_PORTS.amqps)),
    https: formatAddress(secureBeside(http, USUAL_PORTS.https)),
  });
  refuseHalfTls(settings);
  return settings;
}

async function isFree(port: number): Promise<boolean> {
  try {
    (await bindOnce({ host: EVERYWHERE, port })).close();
    return true;
  } catch {
    return false;
  }
}

/**
 * Finds a free port for each default one that is taken, as by another broker on this machine. The TLS ports count down,
 * so that they don't meet the plain ones, which count up.
 */
export async function freePorts(flags: Flags): Promise<Record<string, string>> {
  const settings = firstSettings(flags);
  const chosen: Record<string, string> = {};
  for (const name of ['amqp', 'http', 'listen', 'amqps', 'https'] as const) {
    const step = name === 'amqps' || name === 'https' ? -1 : 1;
    const [usual] = [settings[name] ?? []].flat();
    const isGiven = flags[name] !== undefined || process.env[`OIGY_${name.toUpperCase()}`];
    if (isGiven || usual === undefined || usual.port === 0) continue;
    const end = usual.port + step * PORTS_TRIED;
    let { port } = usual;
    while (port !== end && !(await isFree(port))) port += step;
    if (port === usual.port || port === end) continue;
    chosen[name] = formatAddress({ ...usual, port });
    process.stderr.write(`Port ${usual.port} is in use, so ${name} is set to ${port}.\n`);
  }
  return chosen;
}

export async function installAuthority(
  directory: string,
  authority: Authority,
  ring: Keyring,
): Promise<void> {
  await saveAuthority(directory, authority, ring);
  await saveRoot(directory, authority);
}

export async function makeDirectory(path: string, mode?: number): Promise<void> {
  const failed = failure(`can't make the directory ${path}`);
  const owner = await ownerAt(path).catch(failed);
  await makeDirectoryFor(owner, dirname(path)).catch(failed);
  await makeDirectoryFor(owner, path, mode).catch(failed);
}

/** Writes the file so that only its owner can read it, as it may hold a password. */
export async function writeConfiguration(file: string, text: string): Promise<void> {
  await makeDirectory(dirname(file));
  await writePrivate(dirname(file), basename(file), Buffer.from(text));
}
