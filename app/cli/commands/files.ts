/** Declares `oigy definitions`, `oigy backup` and `oigy restore`. */
import type { Command } from 'commander';
import { backups, definitions } from '../actions/index.ts';
import { examples, parentCommand, remoteCommand } from '../declare/index.ts';

function onData(program: Command, usage: string, description: string, ...exampleLines: string[]): Command {
  return program
    .command(usage)
    .description(description)
    .option('--data <dir>', "the broker's data directory (default: as for oigy start)")
    .option('--config <file>', "take that from the broker's TOML file")
    .option('--json', 'print JSON, for programs')
    .addHelpText('after', examples(...exampleLines));
}

export function declareFiles(program: Command): void {
  const parent = parentCommand(
    program,
    'definitions',
    "export or import what is declared, as RabbitMQ's definitions.json",
    'oigy definitions export definitions.json',
    'oigy definitions import definitions.json',
  );
  remoteCommand(
    parent,
    'export [file]',
    'write users, vhosts, policies, queues, exchanges and bindings',
    'oigy definitions export --vhost plant > plant.json',
  )
    .option('--vhost <name>', 'only this vhost, without users')
    .action(definitions('exportTo'));
  remoteCommand(
    parent,
    'import <file>',
    "add a file's definitions; exits with 2 if some were left out",
    'oigy definitions import - --vhost test < plant.json',
  )
    .option('--vhost <name>', "put one vhost's definitions into this one")
    .action(definitions('importFrom'));
  onData(
    program,
    'backup <file>',
    "copy this machine's broker, running or not, with its messages, keys and settings",
    'oigy backup /mnt/usb/pump-1.backup --data /var/lib/oigy/oigy-data',
    'oigy backup - | gzip | ssh office "umask 77; cat > pump-1.backup.gz"',
  ).action(backups('backUpTo'));
  onData(
    program,
    'restore <file>',
    'fill an empty data directory from a backup, and put its settings file back',
    'oigy restore /mnt/usb/pump-1.backup --data /var/lib/oigy/oigy-data',
    'gunzip < pump-1.backup.gz | oigy restore -',
  ).action(backups('restoreFrom'));
}
