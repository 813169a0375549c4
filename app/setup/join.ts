import { existsSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { openRealDisk } from '../../broker/index.ts';
import { SetupError, silentLog } from '../../runtime/index.ts';
import { type Admission, alternativeName, knock, newKeyring } from '../../topology/index.ts';
import { adopting, readOrSetAside } from '../authority/index.ts';
import { printable, say } from '../cli/output/index.ts';
import { LinkClient } from '../doctor/index.ts';
import {
  commandWith,
  fileOf,
  type Flags,
  formatAddress,
  loadSettings,
  parseRemoteAddress,
  type Settings,
} from '../settings/index.ts';
import { loadIdentity, readKeyring, saveKeyring } from '../data-directory/index.ts';
import { firstSettings, freePorts, keepAuthority, makeDirectory, writeConfiguration } from './machine.ts';
import { configurationText } from './template.ts';
import { decodeTerms, parseToken, type Terms, type Token } from './token.ts';

const REFUSALS = {
  unknown: "doesn't know this token, which is mistyped or older than that broker's last start",
  used: 'says that this token has been used, and each admits one broker',
  expired: 'says that this token has expired',
  impostor: 'is not the broker that made this token, and nothing was taken from it',
} as const;

type JoinFlags = Flags & { readonly again?: boolean; readonly start?: boolean };

/** Asks at all of the token's addresses at once: most machines have some that only they can reach. */
async function redeem(
  client: LinkClient,
  { secret, addresses }: Token,
): Promise<Admission & { address: string }> {
  const refusals: string[] = [];
  const ask = async (address: string): Promise<Admission & { address: string }> => {
    const answer = await client.dial(address, (at) => knock(at, secret));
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
  // This fails while a broker runs here, which would go on with its old key.
  if (existsSync(store)) await (await openRealDisk(store)).close();
}

/** Boxes from one image often have one host name. */
async function newSettings(flags: Flags, terms: Terms, address: string, id: string): Promise<Settings> {
  const { recovery, proposers, subnet, names } = terms;
  const inherited = { recovery, proposers, subnet, join: address };
  const { name } = firstSettings(flags);
  const own = names.includes(name) ? alternativeName(name, id) : name;
  return firstSettings(flags, { ...inherited, ...(await freePorts(flags)), name: own });
}

/** The identity is kept and the key is not, so the same token works again. */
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
  // Without one, the broker gets it from the first member that has it.
  if (terms.authority !== undefined) {
    const kept = await readOrSetAside(before.data, silentLog);
    await keepAuthority(before.data, adopting(terms.authority, kept?.authority), ring);
  }
  if (fresh !== undefined) await writeConfiguration(file, configurationText(file, fresh));

  const settings = await load();
  say(printable(`${terms.inviter} admitted this machine as ${settings.name}. Its settings are in ${file}.`));
  const isDialled = settings.join.some((each) => formatAddress(each) === address);
  if (!isDialled) say(`If its broker finds no other, add ${address} to "join" there.`);
  if (flags.start === false)
    say(printable(`Start the broker with "${commandWith(file, 'start')}", or as a service.`));
  return isDialled ? settings : { ...settings, join: [...settings.join, parseRemoteAddress(address, 0)] };
}
