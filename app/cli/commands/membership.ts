/** Declares `oigy drain`, `forget`, `rotate-key` and `shut-out`. */
import type { Command } from 'commander';
import { membership } from '../actions/index.ts';
import { remoteCommand } from '../declare/index.ts';

export function declareMembership(program: Command): void {
  remoteCommand(
    program,
    'drain',
    "move a broker's exchanges and queues to other brokers",
    'oigy drain --https 10.0.0.2',
  ).action(membership('drain'));
  remoteCommand(
    program,
    'forget <name>',
    'remove a broker that is gone for good from the federation',
    'oigy forget pump-3',
  )
    .option('--force', 'also if it may have messages that no running broker has')
    .action(membership('forget'));
  remoteCommand(
    program,
    'rotate-key',
    'replace the federation key on every broker, without a pause',
    'oigy rotate-key',
  ).action(membership('rotateKey'));
  remoteCommand(
    program,
    'shut-out <name...>',
    'remove a stolen broker, and replace the key that it knows',
    'oigy shut-out pump-3',
  ).action(membership('shutOut'));
}
