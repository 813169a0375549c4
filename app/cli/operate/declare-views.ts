import type { Command } from 'commander';
import { type Finish, type RemoteFlags, remoteCommand } from '../command.ts';
import { family, listCommand } from './flags.ts';

const load = (): Promise<typeof import('./views.ts')> => import('./views.ts');

export function declareViews(program: Command, finish: Finish): void {
  remoteCommand(
    program,
    'status',
    'say whether the federation is well; exits with 2 if it is degraded',
    'oigy status',
    'oigy status --https 10.0.0.2 --tls-ca ca.pem --json',
  ).action(async (flags: RemoteFlags) => finish(await (await import('./status.ts')).status(flags)));
  remoteCommand(
    program,
    'health',
    'ask one broker whether it serves clients; needs no login',
    'oigy health',
  ).action(async (flags: RemoteFlags) => (await import('./status.ts')).health(flags));
  remoteCommand(program, 'nodes', 'list the brokers', 'oigy nodes').action(async (flags: RemoteFlags) =>
    (await load()).nodes(flags),
  );
  remoteCommand(
    program,
    'subscriptions',
    'list the consumers that have a QoS contract',
    'oigy subscriptions',
  ).action(async (flags: RemoteFlags) => (await load()).subscriptions(flags));
  remoteCommand(
    program,
    'recoveries',
    'list the latest recoveries',
    'oigy recoveries',
    'oigy recoveries --json   # with their evidence and proposals',
  ).action(async (flags: RemoteFlags) => (await load()).recoveries(flags));

  const connections = family(
    program,
    'connections',
    "list or close clients' connections",
    'oigy connections',
    'oigy connections close --of sensor --reason "new password"',
  );
  listCommand(connections, 'list them, on all brokers').action(async (flags: RemoteFlags) =>
    (await load()).connections(flags),
  );
  remoteCommand(connections, 'close [name]', 'close one by its name, or all of a user')
    .option('--of <user>', 'the user whose connections are closed')
    .option('--reason <text>', 'what the clients are told')
    .action(async (name: string | undefined, flags: RemoteFlags) => (await load()).close(name, flags));
}
