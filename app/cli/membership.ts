/** `drain` and `forget`. */
import type { Command } from 'commander';
import type { QueueName } from '../http/nodes.ts';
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

async function forget(name: string, flags: RemoteFlags & { readonly force?: boolean }): Promise<void> {
  const route = path`/api/nodes/${name}` + (flags.force ? '?force=true' : '');
  const remote = await remoteOf(flags);
  const answer = await remote
    .call<{ given_up: QueueName[] } | undefined>('DELETE', route)
    .catch((error: unknown) => {
      if (error instanceof Error) error.message = error.message.replace(/force=true$/, '--force');
      throw error;
    });
  const givenUp = answer?.given_up ?? [];
  const queues = givenUp.map((queue) => `'${queue.name}' in ${queue.vhost}`).join(', ');
  const loss = queues === '' ? '' : ` The messages that only it had are given up: those of ${queues}.`;
  tell(
    flags,
    { name, given_up: answer?.given_up },
    `${name} is no longer a member of the federation.${loss}`,
  );
}

export function registerMembership(program: Command): void {
  remoteCommand(
    program,
    'drain',
    "move a broker's exchanges and queues to other brokers",
    'oigy drain --https 10.0.0.2',
  ).action(drain);
  remoteCommand(
    program,
    'forget <name>',
    'remove a broker that is gone for good from the federation',
    'oigy forget pump-3',
  )
    .option('--force', 'also if it may have messages that no running broker has')
    .action(forget);
}
