/** Declares `oigy users` and `oigy vhosts`. */
import type { Command } from 'commander';
import { access } from '../actions/index.ts';
import { listCommand, parentCommand, remoteCommand, repeatable, VHOST } from '../declare/index.ts';

const PASSWORD_HELP = '\nAsks for the password, or reads it from standard input.';

/** Adds the flags that give a user's permissions in a vhost. */
function withPatterns(command: Command): Command {
  return command
    .option(...VHOST)
    .option('--configure <regex>', 'the names that it may declare and delete')
    .option(
      '--write <regex>',
      'the names that it may publish and bind to; publishing straight to queues takes amq.default',
    )
    .option('--read <regex>', 'the names that it may consume and bind from')
    .addHelpText('after', '\nWith no pattern, it may do everything in the vhost. With any, only that.');
}

function declareUsers(program: Command): void {
  const users = parentCommand(
    program,
    'users',
    'list, add, permit or delete users',
    'oigy users',
    "oigy users add sensor --write '^amq\\.topic$'",
    "oigy users limit-topics sensor amq.topic --write '^readings\\.{username}$'",
    'oigy users add prometheus --tags monitoring < password.txt',
    "oigy users permit sensor --vhost plant --read '^commands$'",
  );
  listCommand(users, 'list them, with their permissions').action(access('users'));
  withPatterns(remoteCommand(users, 'add <user>', 'add one, with permissions in a vhost'))
    .option(
      '--tags <tags>',
      'administrator, or monitoring, which gets no permissions unless they are given',
      repeatable,
    )
    .addHelpText('after', PASSWORD_HELP)
    .action(access('add'));
  remoteCommand(users, 'password <user>', 'change its password')
    .addHelpText('after', PASSWORD_HELP)
    .action(access('password'));
  remoteCommand(
    users,
    'tags <user> [tags...]',
    'replace its tags, such as administrator or monitoring',
  ).action(access('tag'));
  withPatterns(remoteCommand(users, 'permit <user>', 'replace its permissions in a vhost')).action(
    access('permit'),
  );
  remoteCommand(users, 'revoke <user>', 'take away its permissions in a vhost')
    .option(...VHOST)
    .action(access('revoke'));
  remoteCommand(
    users,
    'limit-topics <user> <exchange>',
    'limit the routing keys that it may use on a topic exchange',
  )
    .option(...VHOST)
    .option('--write <regex>', 'the keys that it may publish with')
    .option('--read <regex>', 'the keys that it may bind with')
    .addHelpText(
      'after',
      '\nA pattern that is left out allows no key. {username} and {vhost} stand for those.',
    )
    .action(access('limitTopics'));
  remoteCommand(users, 'unlimit-topics <user> <exchange>', 'let it use any routing key there again')
    .option(...VHOST)
    .action(access('unlimitTopics'));
  remoteCommand(users, 'delete <user>', 'delete one').action(access('remove'));
}

export function declareAccess(program: Command): void {
  declareUsers(program);
  const vhosts = parentCommand(
    program,
    'vhosts',
    'list, add or delete vhosts',
    'oigy vhosts',
    'oigy vhosts add plant',
  );
  listCommand(vhosts, 'list them').action(access('vhosts'));
  remoteCommand(vhosts, 'add <vhost>', 'add one, or change it')
    .option(
      '--default-queue-type <type>',
      'classic or quorum, for durable queues whose declare names no type',
    )
    .action(access('addVhost'));
  remoteCommand(vhosts, 'protect <vhost>', 'have its deletion refused').action(access('protectVhost', true));
  remoteCommand(vhosts, 'unprotect <vhost>', 'allow its deletion again').action(
    access('protectVhost', false),
  );
  remoteCommand(vhosts, 'delete <vhost>', 'delete one that has no queues')
    .option('--force', 'also if it has: they are deleted with their messages')
    .action(access('removeVhost'));
}
