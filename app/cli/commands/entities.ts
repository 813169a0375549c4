/** Declares `oigy queues`, `oigy exchanges` and `oigy move`. */
import type { Command } from 'commander';
import { entities } from '../actions/index.ts';
import {
  FRESH,
  listCommand,
  parentCommand,
  remoteCommand,
  repeatable,
  VHOST,
  wholeNumber,
} from '../declare/index.ts';

const ANY_VHOST = ['--vhost <name>', 'only this vhost'] as const;
const NAME = ['--name <text>', 'only those with this in their name'] as const;
const ARGUMENT = ['--arg <name=value>', 'an argument; repeatable', repeatable] as const;
const TRANSIENT = ['--transient', "it doesn't outlive the brokers that run now"] as const;

function declareQueues(program: Command): void {
  const queues = parentCommand(
    program,
    'queues',
    'list, declare, bind, look into, purge or delete queues',
    'oigy queues',
    'oigy queues declare alarms --arg x-max-length=1000',
    "oigy queues bind alarms amq.topic '*.alarm'",
    'oigy queues peek alarms --count 3',
  );
  listCommand(queues, 'list them, with their homes, messages and rates')
    .option(...ANY_VHOST)
    .option(...NAME)
    .option(...FRESH)
    .action(entities('queues'));
  remoteCommand(queues, 'declare <queue>', 'declare a durable queue')
    .option(...VHOST)
    .option(...ARGUMENT)
    .option(...TRANSIENT)
    .action(entities('declare', 'queue'));
  for (const verb of ['bind', 'unbind'] as const)
    remoteCommand(
      queues,
      `${verb} <queue> <exchange> [routing-key]`,
      verb === 'bind' ? 'bind one to an exchange' : 'remove a binding',
    )
      .option(...VHOST)
      .option(...ARGUMENT)
      .action(entities(verb));
  remoteCommand(queues, 'peek <queue>', 'show its first messages, and leave them as they are')
    .option(...VHOST)
    .option('--count <n>', 'how many', wholeNumber(1, 1000), 10)
    .action(entities('peek'));
  remoteCommand(queues, 'purge <queue>', 'discard its ready messages')
    .option(...VHOST)
    .action(entities('purge'));
  remoteCommand(queues, 'delete <queue>', 'delete one that is empty and has no consumers')
    .option(...VHOST)
    .option('--force', 'also if it has messages or consumers')
    .action(entities('remove', 'queue'));
}

function declareExchanges(program: Command): void {
  const exchanges = parentCommand(
    program,
    'exchanges',
    'list, declare or delete exchanges',
    'oigy exchanges',
    'oigy exchanges declare readings --type topic',
    'oigy exchanges bindings readings',
  );
  listCommand(exchanges, 'list them, with their homes')
    .option(...ANY_VHOST)
    .option(...NAME)
    .action(entities('exchanges'));
  remoteCommand(exchanges, 'declare <exchange>', 'declare a durable exchange')
    .option(...VHOST)
    .option('--type <type>', 'such as direct, fanout, topic or headers', 'direct')
    .option(...ARGUMENT)
    .option(...TRANSIENT)
    .action(entities('declare', 'exchange'));
  remoteCommand(exchanges, 'bindings <exchange>', 'list where it routes to')
    .option(...VHOST)
    .action(entities('bindings'));
  remoteCommand(exchanges, 'delete <exchange>', 'delete one that has no bindings')
    .option(...VHOST)
    .option('--force', 'also if it has bindings')
    .action(entities('remove', 'exchange'));
}

export function declareEntities(program: Command): void {
  declareQueues(program);
  declareExchanges(program);
  remoteCommand(
    program,
    'move <name> <broker>',
    "make another broker a queue's home",
    'oigy move alarms pump-2',
    'oigy move readings pump-2 --exchange',
  )
    .option(...VHOST)
    .option('--exchange', "the name is an exchange's")
    .action(entities('move'));
}
