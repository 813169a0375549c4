/** `init`, `invite`, `join` and `ca`. */
import { type Command, Option } from 'commander';
import { isLoopback, SetupError } from '../../runtime/index.ts';
import { durationNamed, USUAL_FILE, USUAL_PORTS } from '../settings/index.ts';
import {
  examples,
  type Finish,
  flagsOf,
  type RemoteFlags,
  remoteCommand,
  remoteOf,
  repeatable,
  settingsOf,
} from './command.ts';
import { durationText, show } from './output.ts';
import { printable, say } from './terminal.ts';

function withSettings(command: Command): Command {
  const everywhere = (port: number): string => `(default: 0.0.0.0:${port})`;
  return command
    .optionsGroup('Written to the file:')
    .option('--name <name>', "this broker's name (default: the host name)")
    .option('--data <dir>', 'where it keeps its data (default: oigy-data, beside the file)')
    .option('--amqps <host:port>', `for AMQP clients over TLS, or off ${everywhere(USUAL_PORTS.amqps)}`)
    .option(
      '--https <host:port>',
      `for the console and the HTTP API over TLS, or off ${everywhere(USUAL_PORTS.https)}`,
    )
    .option('--tls-names <host>', 'a further name for its certificate; repeatable', repeatable)
    .option('--tls-cert <file>', 'a certificate of your own in place of that one, with its chain, as PEM')
    .option('--tls-key <file>', "that certificate's private key")
    .option('--amqp <host:port>', `for AMQP without encryption (default: 127.0.0.1:${USUAL_PORTS.amqp})`)
    .option('--http <host:port>', `for HTTP without encryption (default: 127.0.0.1:${USUAL_PORTS.http})`)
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

/** Other users of a machine can read a command line, so `-` takes the token from standard input. */
async function tokenIn(words: readonly string[]): Promise<string> {
  if (words.join('') === '-') {
    const { createInterface } = await import('node:readline');
    for await (const line of createInterface({ input: process.stdin })) if (line.trim() !== '') return line;
    return '';
  }
  // The broker that this process goes on to run must not show the token for as long as it lives.
  process.title = 'oigy join';
  return words.join('');
}

async function printAuthority(flags: { readonly json?: boolean }): Promise<void> {
  const { data } = await settingsOf(flags);
  const certificate = await (await import('./trust.ts')).federationAuthority(data);
  if (certificate === undefined)
    throw new SetupError(
      `there is no certificate authority in ${data}: run this beside the oigy.toml of a broker that oigy init or oigy join has set up, or that has run with --amqps or --https`,
    );
  show(flags, { certificate }, () => say(certificate.trimEnd()));
}

export function registerSetup(program: Command, finish: Finish): void {
  withSettings(program.command('init'))
    .description(
      'set up the first broker of a federation: its settings, a key, a certificate authority and an administrator',
    )
    .addOption(new Option('--recovery <mode>', 'proposer or landmark').helpGroup('Written to the file:'))
    .option('--json', 'print JSON, for programs')
    .addHelpText(
      'after',
      '\nThe administrator is admin with a new password, or OIGY_USER with OIGY_PASSWORD.',
    )
    .addHelpText('after', examples('oigy init --name gate && oigy start'))
    .action(async (flags: RemoteFlags) => (await import('../setup/init.ts')).init(flagsOf(flags)));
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
    .addHelpText(
      'after',
      examples(
        'oigy join oigy-5f0c…@192.0.2.7:7400 --name pump',
        'ssh gate oigy invite | oigy join - --no-start',
      ),
    )
    .action(async (words: string[], flags: RemoteFlags & { readonly start: boolean }) => {
      const settings = await (await import('../setup/join.ts')).join(await tokenIn(words), flagsOf(flags));
      if (flags.start) finish(await (await import('./start.ts')).start(settings));
    });
  program
    .command('ca')
    .description("print the federation's certificate authority, for clients and browsers to trust")
    .option('--config <file>', `the broker's file (default: ./${USUAL_FILE})`)
    .option('--data <dir>', "the broker's data directory (default: as for oigy start)")
    .option('--json', 'print JSON, for programs')
    .addHelpText('after', examples('oigy ca > ca.pem'))
    .action(printAuthority);
}
