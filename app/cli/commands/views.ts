/** Declares `oigy status`, `health`, `nodes`, `links`, `recoveries` and `connections`. */
import type { Command } from 'commander';
import type { Feature } from '../../feature/index.ts';
import { status, views } from '../actions/index.ts';
import { FRESH, listCommand, parentCommand, remoteCommand } from '../declare/index.ts';

export function declareViews(program: Command, features: readonly Feature[]): void {
  remoteCommand(
    program,
    'status',
    'say whether the federation is well; exits with 2 if it is degraded',
    'oigy status',
    'oigy status --https 10.0.0.2 --tls-ca ca.pem --json',
  )
    .option(...FRESH)
    .action(status('status', features));
  remoteCommand(
    program,
    'health',
    'ask one broker whether it serves clients; needs no login',
    'oigy health',
  ).action(status('health'));
  remoteCommand(program, 'nodes', 'list the brokers', 'oigy nodes')
    .option(...FRESH)
    .action(views('nodes'));
  remoteCommand(
    program,
    'links',
    "list this site's links to other sites, with their bytes and what waits to cross",
    'oigy links',
    'oigy links --json   # with the queues that wait',
  ).action(views('links'));
  remoteCommand(
    program,
    'recoveries',
    'list the latest recoveries',
    'oigy recoveries',
    'oigy recoveries --json   # with their evidence and proposals',
  ).action(views('recoveries'));

  const connections = parentCommand(
    program,
    'connections',
    "list or close clients' connections",
    'oigy connections',
    'oigy connections close --of sensor --reason "new password"',
  );
  listCommand(connections, 'list them, on all brokers')
    .option(...FRESH)
    .action(views('connections'));
  remoteCommand(connections, 'close [name]', 'close one by its name, or all of a user')
    .option('--of <user>', 'the user whose connections are closed')
    .option('--reason <text>', 'what the clients are told')
    .action(views('close'));
}
