/** Declares `oigy init`, `invite`, `join`, `ca`, `doctor` and `demo`. */
/** `init`, `invite`, `join` and `ca`. */
import { type Command, Option } from 'commander';
import type { Feature } from '../../feature/index.ts';
import { USUAL_FILE, USUAL_PORTS } from '../../settings/index.ts';
import { setup } from '../actions/index.ts';
import { examples, remoteCommand, repeatable, repeatableSwitch } from '../declare/index.ts';

/** Adds the flags that `init` and `join` write to the configuration file. */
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
    .option(
      '--listen <host:port>',
      `for brokers, also as wss://; repeatable ${everywhere(USUAL_PORTS.listen)}`,
      repeatable,
    )
    .option('--advertise <host:port>', 'where others should dial it; repeatable', repeatable)
    .addOption(new Option('--mdns').hideHelp())
    .option('--no-mdns', "don't look for brokers on the local network")
    .option('--subnet <name>', 'the site that it belongs to')
    .option('--mobile', 'it travels between sites (its default subnet is then its name)')
    .option(
      '--metered [links]',
      'its links to other sites cost money: all, or these sites and addresses',
      repeatableSwitch,
    )
    .option(
      '--link-budget <[site=]size>',
      'bytes a month for each link to another site, or for one; repeatable',
      repeatable,
    )
    .option('--zone <name>', 'brokers of one zone may fail together')
    .optionsGroup('Options:')
    .option('--config <file>', `the file to write (default: ${USUAL_FILE})`);
}

export function declareSetup(program: Command, path: string, features: readonly Feature[]): void {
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
    .action(setup('init'));
  remoteCommand(
    program,
    'invite',
    'print a token with which one more machine can join',
    'oigy invite',
    'oigy invite --valid 2h',
  )
    .option('--valid <time>', 'how long it can be used, up to 24h (default: 10min)')
    .action(setup('invite'));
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
    .action(setup('join', features));
  program
    .command('ca')
    .description("print the federation's certificate authority, for clients and browsers to trust")
    .option('--config <file>', `the broker's file (default: ./${USUAL_FILE})`)
    .option('--data <dir>', "the broker's data directory (default: as for oigy start)")
    .option('--json', 'print JSON, for programs')
    .addHelpText('after', examples('oigy ca > ca.pem'))
    .action(setup('printAuthority'));
  remoteCommand(
    program,
    'doctor [peer...]',
    "say why a peer, given by name or address, can't be reached from this machine",
    'oigy doctor',
    'oigy doctor pump-3 192.0.2.7:7400',
  )
    .option('--data <dir>', "the broker's data directory, for its key (default: as for oigy start)")
    .action(setup('doctor'));
  program
    .command('demo')
    .description('run three brokers, kill one under traffic, and watch the recovery')
    .option('--once', 'exit after the story, with status 1 if a message was lost')
    .action(setup('demo', path));
}
