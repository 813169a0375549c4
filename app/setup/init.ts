import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { SetupError } from '../../runtime/index.ts';
import { show } from '../cli/output.ts';
import { printable, say } from '../cli/terminal.ts';
import { type Flags, formatAddress } from '../settings/index.ts';
import { reachableAt } from '../wiring/ports.ts';
import { loadKeyring } from '../wiring/secrets.ts';
import { commandWith, fileOf, firstSettings, freePorts, makeDirectory, writeConfiguration } from './box.ts';
import { configurationText } from './template.ts';

/** Without those that look alike. Sixteen of them are 79 bits. */
const LETTERS = 'abcdefghjkmnpqrstuvwxyz23456789';

/** It can be typed on a phone, and stands in a URL as it is. */
function newPassword(): string {
  const group = (): string => Array.from({ length: 4 }, () => LETTERS[randomInt(LETTERS.length)]).join('');
  return Array.from({ length: 4 }, group).join('-');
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
  await loadKeyring(data, settings.key);
  await writeConfiguration(file, configurationText(file, settings));

  const consoles = reachableAt(settings.http).map((address) => `http://${formatAddress(address)}`);
  show(flags, { name, config: file, data, user, password }, () =>
    [
      `Wrote ${file}, and the federation key in ${data}.`,
      '',
      `  Administrator  ${user}`,
      `  Password       ${process.env.OIGY_PASSWORD ? 'the one in OIGY_PASSWORD' : password}`,
      `  Console        ${consoles.join('  ')}`,
      '',
      ...(hasRun
        ? ['A broker has run here before. If it has an administrator, that one stays instead.']
        : []),
      `Start the broker with "${commandWith(file, 'start')}", or as a service.`,
      `Then "${commandWith(file, 'invite')}" gives a token for the next machine.`,
    ].forEach((line) => say(printable(line))),
  );
}
