/** `init`, `invite` and `join`. */
import { type Command, Option } from 'commander';
import { isLoopback } from '../../runtime/index.ts';
import { durationNamed, USUAL_FILE, USUAL_PORTS } from '../settings/index.ts';
import { examples, type Finish, type RemoteFlags, remoteCommand, remoteOf, repeatable } from './command.ts';
import { durationText, show } from './output.ts';
import { printable, say } from './terminal.ts';

function withSettings(command: Command): Command {
  const everywhere = (port: number): string => `(default: 0.0.0.0:${port})`;
  return command
    .optionsGroup('Written to the file:')
    .option('--name <name>', "this broker's name (default: the host name)")
    .option('--data <dir>', 'where it keeps its data (default: oigy-data, beside the file)')
    .option('--amqp <host:port>', `for AMQP clients ${everywhere(USUAL_PORTS.amqp)}`)
    .option('--http <host:port>', `for the console and the HTTP API ${everywhere(USUAL_PORTS.http)}`)
    .option('--listen <host:port>', `for brokers; repeatable ${everywhere(USUAL_PORTS.listen)}`, repeatable)
    .option('--advertise <host:port>', 'where others should dial it; repeatable', repeatable)
    .addOption(new Option('--mdns').hideHelp())
    .option('--no-mdns', "don't look for brokers on the local network")
    .option('--subnet <name>', 'the site that it belongs to')
    .option('--zone <name>', 'brokers of one zone may fail together')
    .optionsGroup('Options:')
    .option('--config <file>', `the file to write (default: ${USUAL_FILE})`);
}

async function invite(flags: RemoteFlags & { readonly valid?: string }): Promise<void> {
  const body = flags.valid === undefined ? {} : { valid_ms: durationNamed('--valid', flags.valid) };
  const remote = await remoteOf(flags);
  const invitation = await remote.call<{ token: string; valid_ms: number }>('POST', '/api/invitations', body);
  const { token } = invitation;
  show(flags, invitation, () => {
    const hosts = token.replace(/.*@|:\d+(?=,|$)|[[\]]/g, '').split(',');
    const where = hosts.every(isLoopback)
      ? 'here, as this broker listens only on loopback'
      : 'on the next machine';
    // The token alone is on standard output, for scripts.
    process.stderr.write(
      `Within ${durationText(invitation.valid_ms)}, run "oigy join TOKEN" once, ${where}:\n`,
    );
    say(printable(token));
  });
}

export function registerSetup(program: Command, finish: Finish): void {
  withSettings(program.command('init'))
    .description('set up the first broker of a federation: a file of settings, a key and an administrator')
    .addOption(new Option('--recovery <mode>', 'proposer or landmark').helpGroup('Written to the file:'))
    .option('--json', 'print JSON, for programs')
    .addHelpText(
      'after',
      '\nThe administrator is admin with a new password, or OIGY_USER with OIGY_PASSWORD.',
    )
    .addHelpText('after', examples('oigy init --name gate && oigy start'))
    .action(async (flags: RemoteFlags) => (await import('../setup/init.ts')).init(flags));
  remoteCommand(
    program,
    'invite',
    'print a token with which one more machine can join',
    'oigy invite',
    'oigy invite --valid 2h',
  )
    .option('--valid <time>', 'how long it can be used, up to 24h (default: 10min)')
    .action(invite);
  withSettings(program.command('join <token...>'))
    .description('set up this machine with a token from oigy invite, and run its broker')
    .option('--no-start', 'only set it up, for a service manager to start')
    .option('--again', "keep this machine's settings and data, and take only the key")
    .addHelpText('after', examples('oigy join oigy-5f0c…@192.0.2.7:7400 --name pump'))
    .action(async (words: string[], flags: RemoteFlags & { readonly start: boolean }) => {
      const settings = await (await import('../setup/join.ts')).join(words.join(''), flags);
      if (flags.start) finish(await (await import('./start.ts')).start(settings));
    });
}
