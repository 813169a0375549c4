/** `drain` and `forget`. */
import type { Command } from 'commander';
import { path, type RemoteFlags, remoteCommand, remoteOf } from './command.ts';
import { tell } from './output.ts';

async function drain(flags: RemoteFlags): Promise<void> {
  const { name } = await (await remoteOf(flags)).call<{ name: string }>('PUT', '/api/drain');
  tell(
    flags,
    { name },
    `${name} is drained, and takes no exchanges or queues from others until it restarts.`,
  );
}

async function forget(name: string, flags: RemoteFlags): Promise<void> {
  await (await remoteOf(flags)).call('DELETE', path`/api/nodes/${name}`);
  tell(flags, { name }, `${name} is no longer a member of the federation.`);
}

export function registerMembership(program: Command): void {
  remoteCommand(
    program,
    'drain',
    "move a broker's exchanges and queues to other brokers",
    'oigy drain --http 10.0.0.2:15672',
  ).action(drain);
  remoteCommand(
    program,
    'forget <name>',
    'remove a broker that is gone for good from the federation',
    'oigy forget pump-3',
  ).action(forget);
}
