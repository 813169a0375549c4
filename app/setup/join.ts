/** `oigy join`: trades an invitation token for the federation's key and settings, and saves them on this machine. */
import { existsSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { openRealDisk } from '../../broker/index.ts';
import { SetupError, silentLog } from '../../runtime/index.ts';
import { type Admission, alternativeName, requestJoin, newKeyring } from '../../topology/index.ts';
import { adopting, readOrSetAside } from '../authority/index.ts';
import { printable, say } from '../cli/output/index.ts';
import { LinkClient } from '../doctor/index.ts';
import {
  commandWith,
  fileOf,
  type Flags,
  formatAddress,
  loadSettings,
  parseLinkAddress,
  type Settings,
} from '../settings/index.ts';
import { loadIdentity, readKeyring, saveKeyring } from '../data-directory/index.ts';
import { firstSettings, freePorts, installAuthority, makeDirectory, writeConfiguration } from './machine.ts';
import { configurationText } from './template.ts';
import { decodeTerms, parseToken, type Terms, type Token } from './token.ts';

const REFUSALS = {
  unknown: "doesn't know this token, which is mistyped or older than that broker's last start",
  used: 'says that this token has been used, and each admits one broker',
  expired: 'says that this token has expired',
  impostor: 'is not the broker that made this token, and nothing was taken from it',
} as const;

type Admitted = Admission & { readonly address: string };
type JoinFlags = Flags & { readonly again?: boolean; readonly start?: boolean };

/** Presents the token at all of its addresses at once, since some may be unreachable from this machine. */
async function redeem(client: LinkClient, { secret, addresses }: Token): Promise<Admitted> {
  const refusals: string[] = [];
  const ask = async (address: string): Promise<Admitted> => {
    const answer = await client.dial(address, (at) => requestJoin(at, secret));
    if (typeof answer !== 'string') return { ...answer, address };
    refusals.push(`${address} ${REFUSALS[answer]}`);
    throw new Error(answer);
  };
  try {
    return await Promise.any(addresses.map(ask));
  } catch (error) {
    if (refusals.length > 0) throw new SetupError(`${refusals.join('; ')}: get a new one with oigy invite`);
    const causes = (error as AggregateError).errors.map(
      (each: Error, at) => `${addresses[at]}: ${each.message}`,
    );
    throw new SetupError(`can't reach the broker that made the token. ${causes.join('. ')}`);
  }
}

async function refuseIfSetUp(file: string, settings: Settings, again: boolean): Promise<void> {
  const store = joinPath(settings.data, 'store');
  if (settings.key !== undefined)
    throw new SetupError(
      'a key is set, and would override the one that the token gets: remove OIGY_KEY or key',
    );
  const traces = [file, store].filter((path) => existsSync(path));
  if (traces.length > 0 && !again)
    throw new SetupError(
      `this machine is set up already. To start afresh, remove ${file} and ${settings.data}. To keep them, add --again: their queues and users are then merged with the federation's`,
    );
  // Opening the store fails while a broker runs here. That broker would go on with its old key.
  if (existsSync(store)) await (await openRealDisk(store)).close();
}

/** The settings for a new file. Machines from one image often share a host name, so a taken name gets a suffix. */
async function newSettings(flags: Flags, terms: Terms, address: string, id: string): Promise<Settings> {
  const { recovery, proposers, subnet, names } = terms;
  const { name, mobile } = firstSettings(flags);
  const inherited = { recovery, proposers, ...(!mobile && { subnet }), join: address };
  const own = names.includes(name) ? alternativeName(name, id) : name;
  return firstSettings(flags, { ...inherited, ...(await freePorts(flags)), name: own });
}

/** Refuses before the key is saved. The identity is saved already, so the same token works again. */
function refuseTakenName({ name }: Settings, { names }: Terms): void {
  if (names.includes(name))
    throw new SetupError(
      `the federation has a broker named ${name}. Choose another name with --name. Or, if this machine replaces that one, first run "oigy forget ${name}" on any member. The token still works here`,
    );
}

/** Sets this machine up as a member of the token's federation. Resolves with the broker's settings. */
export async function join(text: string, flags: JoinFlags): Promise<Settings> {
  const token = parseToken(text);
  const file = fileOf(flags);
  const hasFile = existsSync(file);
  const load = (): Promise<Settings> => loadSettings({ ...flags, config: file }, process.env);
  const before = hasFile ? await load() : firstSettings(flags);
  await refuseIfSetUp(file, before, flags.again === true);
  await makeDirectory(before.data, 0o700);

  // The identity is kept first: if anything fails from here on, the same token works again on this machine.
  const client = await LinkClient.start(await loadIdentity(before.data));
  const { key, address, terms: encoded } = await redeem(client, token).finally(() => client.stop());
  const terms = decodeTerms(encoded);
  const fresh = hasFile ? undefined : await newSettings(flags, terms, address, client.id);
  refuseTakenName(fresh ?? before, terms);
  const ring = (await readKeyring(before.data, key)) ?? newKeyring(key);
  await saveKeyring(before.data, ring);
  // If the inviter sent no authority, the broker later gets it from the first member that has one.
  if (terms.authority !== undefined) {
    const kept = await readOrSetAside(before.data, silentLog);
    await installAuthority(before.data, adopting(terms.authority, kept?.authority), ring);
  }
  if (fresh !== undefined) await writeConfiguration(file, configurationText(file, fresh));

  const settings = await load();
  say(printable(`${terms.inviter} admitted this machine as ${settings.name}. Its settings are in ${file}.`));
  const isDialled = settings.join.some((each) => formatAddress(each) === address);
  if (!isDialled) say(`If its broker finds no other, add ${address} to "join" there.`);
  if (flags.start === false)
    say(printable(`Start the broker with "${commandWith(file, 'start')}", or as a service.`));
  return isDialled ? settings : { ...settings, join: [...settings.join, parseLinkAddress(address, 0)] };
}
