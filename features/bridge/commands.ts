/** Declares `oigy bridges` and its subcommands. What they do is in run-command.ts. */
import type { Command } from 'commander';
import {
  actionsOf,
  type FeatureCommands,
  FRESH,
  listCommand,
  parentCommand,
  remoteCommand,
  repeatable,
  VHOST,
  wholeNumber,
} from '../../app/cli/declare/index.ts';

const run = actionsOf(() => import('./run-command.ts'));

function declare(program: Command): void {
  const bridges = parentCommand(
    program,
    'bridges',
    'list, add or delete bridges to and from other brokers',
    'oigy bridges',
    'oigy bridges add up --from-exchange amq.topic --to amqps://edge@dc.example --ask-password --to-exchange amq.topic',
    'oigy bridges add down --from amqps://edge@dc.example --ask-password --from-queue orders --to-queue orders',
  );
  listCommand(bridges, 'list them')
    .option(...FRESH)
    .action(run('list'));
  const add = remoteCommand(bridges, 'add <name>', 'add or replace one').option(...VHOST);
  for (const side of ['from', 'to']) {
    add
      .option(
        `--${side} <url>`,
        `the other broker, if messages ${side === 'from' ? 'come from' : 'go to'} it`,
      )
      .option(`--${side}-queue <name>`, 'a queue')
      .option(`--${side}-exchange <name>`, 'an exchange')
      .option(
        `--${side}-key <key>`,
        side === 'from' ? 'a binding key; repeatable (default: #)' : "in place of each message's own",
        repeatable,
      )
      .option(`--${side}-address <address>`, 'an AMQP 1.0 address on the other broker');
  }
  add
    .option('--protocol <version>', "the other broker's: 0-9-1 or 1.0 (default: 0-9-1)")
    .option(
      '--ask-password',
      "take the URL's password from the terminal or standard input, where ps doesn't show it",
    )
    .option('--ca <file>', "the authorities that signed the other broker's certificate")
    .option('--offset <where>', 'where to start in a stream: first, last, next or a number (default: next)')
    .option('--prefetch <n>', 'how many messages may be on their way (default: 200)', wholeNumber(1))
    .action(run('add'));
  remoteCommand(bridges, 'delete <name>', 'delete one')
    .option(...VHOST)
    .action(run('remove'));
}

export const commands: FeatureCommands = { declare };
