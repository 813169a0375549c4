/** Declares `oigy start`. Its flags are passed on as text, and app/settings reads them. */
import { type Command, Option } from 'commander';
import type { Feature } from '../../feature/index.ts';
import { USUAL_PORTS } from '../../settings/index.ts';
import { actionsOf, repeatable, repeatableSwitch } from '../declare/index.ts';

const START_HELP = `
Environment:
  OIGY_KEY                  the federation key, 64 hex digits (default: the one
                            in the data directory, made at the first start)
  OIGY_USER, OIGY_PASSWORD  create the first administrator
  OIGY_NAME, OIGY_JOIN, ... every flag has a variable of its name

Example:
  oigy start --name a --data a
  OIGY_KEY=$(cat a/key) oigy start --name b --data b \\
    --amqp 5673 --listen 7401 --http 15673 --join 127.0.0.1:7400`;

export function declareStart(program: Command, features: readonly Feature[]): void {
  program
    .command('start')
    .description('run a broker')
    .option('--config <file>', 'a TOML file, which flags and variables override (default: ./oigy.toml)')
    .option('--name <name>', "this broker's name (default: the host name)")
    .option('--data <dir>', 'where it keeps its data (default: oigy-data)')
    .option('--amqp <host:port>', `for AMQP clients (default: 127.0.0.1:${USUAL_PORTS.amqp})`)
    .option('--http <host:port>', `for the HTTP API (default: 127.0.0.1:${USUAL_PORTS.http})`)
    .option(
      '--listen <host:port>',
      `for brokers, also as wss://; repeatable (default: 127.0.0.1:${USUAL_PORTS.listen})`,
      repeatable,
    )
    .option('--join <host:port>', "another broker's --listen address; repeatable", repeatable)
    .option(
      '--advertise <host:port>',
      'where others should dial it; repeatable (default: from --listen)',
      repeatable,
    )
    // Declared before its negation, so that a flag left out doesn't override the file.
    .addOption(new Option('--mdns').hideHelp())
    .option('--no-mdns', "don't look for brokers on the local network")
    .option('--subnet <name>', 'the site that it belongs to (default: default)')
    .option('--mobile', 'it travels between sites (its default subnet is then its name)')
    .option(
      '--metered [links]',
      'its links to other sites cost money: all, or these sites and --join addresses',
      repeatableSwitch,
    )
    .option(
      '--link-budget <[site=]size>',
      'bytes a month for each link to another site, or for one; repeatable',
      repeatable,
    )
    .option('--zone <name>', 'brokers of one zone may fail together (default: its own)')
    .option('--recovery <mode>', 'proposer or landmark (default: proposer)')
    .option('--proposers <n>', 'how many brokers watch each one (default: 2)')
    .option('--landmark', "make it its subnet's landmark")
    .option('--amqps <host:port>', `for AMQP clients over TLS, or off (usual port: ${USUAL_PORTS.amqps})`)
    .option('--https <host:port>', `for the HTTP API over TLS, or off (usual port: ${USUAL_PORTS.https})`)
    .option(
      '--tls-cert <file>',
      "the certificate for those two, as PEM (default: one from the federation's authority)",
    )
    .option('--tls-key <file>', "that certificate's private key")
    .option('--tls-ca <file>', "the authorities whose clients' certificates are logins")
    .option('--tls-names <host>', 'a further name for the default certificate; repeatable', repeatable)
    .option('--link-capacity <rate>', 'what each of its links can carry, such as 2mbit (default: unknown)')
    .option('--peer-capacity <name=rate>', 'the same for the link to one broker; repeatable', repeatable)
    .option('--message-budget <n>', 'messages a second that may be reserved here (default: 5000)')
    .option('--min-free-disk <amount>', 'block publishers below this (default: 256MB)')
    .option('--max-memory <amount>', 'block publishers above this (default: 40%)')
    .option('--consumer-timeout <time>', 'how long a delivery may go without an ack (default: 30min)')
    .option('--hand-over-time <time>', 'how long a stop may spend on moving queues (default: 8s)')
    .option('--log-level <level>', 'debug, info, warn, error or silent (default: info)')
    .addHelpText('after', START_HELP)
    .action(actionsOf(() => import('../start/index.ts'))('start', features));
}
