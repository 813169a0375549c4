/** `oigy init`: makes a new federation's key, certificate authority and administrator, and a configuration file. */
import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { SetupError, silentLog } from '../../runtime/index.ts';
import { inForceOrNew, readOrSetAside } from '../authority/index.ts';
import { printable, say, show } from '../cli/output/index.ts';
import { commandWith, fileOf, type Flags, formatAddress, type Settings } from '../settings/index.ts';
import { issuesItsOwn, reachableAt } from '../network/index.ts';
import { loadKeyring } from '../data-directory/index.ts';
import { firstSettings, freePorts, installAuthority, makeDirectory, writeConfiguration } from './machine.ts';
import { configurationText } from './template.ts';

/** The characters of a generated password, without those that look alike. Sixteen of them carry 79 bits. */
const LETTERS = 'abcdefghjkmnpqrstuvwxyz23456789';

/** Makes a password that is easy to type on a phone, and needs no escaping in a URL. */
function newPassword(): string {
  const group = (): string => Array.from({ length: 4 }, () => LETTERS[randomInt(LETTERS.length)]).join('');
  return Array.from({ length: 4 }, group).join('-');
}

/** The URLs to tell the user for a protocol: its TLS port's, unless that is off. */
function urlsOf(plain: 'amqp' | 'http', settings: Settings): string {
  const scheme = settings[`${plain}s`] === undefined ? plain : (`${plain}s` as const);
  const addresses = reachableAt(settings[scheme] ?? settings[plain]);
  return addresses.map((address) => `${scheme}://${formatAddress(address)}`).join('  ');
}

/** Sets up the first broker of a federation. */
export async function init(flags: Flags & { readonly json?: boolean }): Promise<void> {
  const file = fileOf(flags);
  if (existsSync(file))
    throw new SetupError(`${file} exists, so this machine is set up: run ${commandWith(file, 'start')}`);
  const settings = firstSettings(flags, {
    ...(await freePorts(flags)),
    user: 'admin',
    password: newPassword(),
  });
  const { name, data, user, password } = settings;
  const hasRun = existsSync(join(data, 'store'));
  await makeDirectory(data, 0o700);
  const { ring, isNew } = await loadKeyring(data, settings.key);
  await installAuthority(
    data,
    inForceOrNew(await readOrSetAside(data, silentLog), ring, { isFirst: isNew }),
    ring,
  );
  await writeConfiguration(file, configurationText(file, settings));

  show(flags, { name, config: file, data, user, password }, () =>
    [
      `Wrote ${file}, and the federation's key and certificate authority in ${data}.`,
      '',
      `  Administrator  ${user}`,
      `  Password       ${process.env.OIGY_PASSWORD ? 'the one in OIGY_PASSWORD' : password}`,
      `  Clients        ${urlsOf('amqp', settings)}`,
      `  Console        ${urlsOf('http', settings)}`,
      '',
      ...(issuesItsOwn(settings)
        ? [`Clients and browsers must trust the authority that "${commandWith(file, 'ca')}" prints.`]
        : []),
      ...(hasRun
        ? ['A broker has run here before. If it has an administrator, that one stays instead.']
        : []),
      `Start the broker with "${commandWith(file, 'start')}", or as a service.`,
      `Then "${commandWith(file, 'invite')}" gives a token for the next machine.`,
    ].forEach((line) => say(printable(line))),
  );
}
