/** Declares `oigy spaces` and its subcommands. What they do is in run-command.ts. */
/** `spaces` and its operations. */
import type { Command } from 'commander';
import { actionsOf, type FeatureCommands, FRESH, remoteCommand } from '../../app/cli/declare/index.ts';

const run = actionsOf(() => import('./run-command.ts'));

const TEMPLATES = `
A tuple is a JSON array. In a template, a field may also be a formal: {"$type": "string"} (or integer, number,
boolean, array, object, any), or {"$xpath": "…"} for a string of XML.`;

const WAIT = ['--wait <time>', 'wait this long for a match, such as 30s, or "forever"'] as const;
const TTL = ['--ttl <time>', 'let it expire after this long, such as 10min'] as const;
const REQUEST_ID = [
  '--request-id <id>',
  'a repeat with the same id gives the same answer, and changes nothing',
] as const;

function declare(program: Command): void {
  const spaces = program
    .command('spaces')
    .description('list tuple spaces; write, read, take and watch tuples');
  spaces.addHelpText('after', TEMPLATES);
  remoteCommand(spaces, 'list', 'list the spaces', 'oigy spaces')
    .option(...FRESH)
    .action(run('list'));
  const command = (usage: string, description: string, example: string): Command =>
    remoteCommand(spaces, usage, description, `oigy spaces ${example}`)
      .option('--vhost <name>', 'the vhost (default: /)')
      .addHelpText('after', TEMPLATES);
  const job = `jobs '["job", {"$type": "integer"}]'`;

  command(
    'write <space> <tuple...>',
    'write tuples, all or none; creates the space',
    `write jobs '["job", 1]'`,
  )
    .option(...TTL)
    .option(...REQUEST_ID)
    .action(run('write'));
  command('read <space> <template>', 'print a match; exits with 2 if there is none', `read ${job}`)
    .option(...WAIT)
    .action(run('search', 'read'));
  command(
    'take <space> <template>',
    'remove a match and print it; exits with 2 if there is none',
    `take ${job} --wait 30s`,
  )
    .option(...WAIT)
    .option(...REQUEST_ID)
    .action(run('search', 'take'));
  command('scan <space> [template]', 'print the matches, one on a line', 'scan jobs --limit 10')
    .option(...WAIT)
    .option('--limit <count>', 'print at most so many')
    .action(run('search', 'scan'));
  command('count <space> [template]', 'count the matches', `count ${job}`)
    .option(...WAIT)
    .action(run('search', 'count'));
  command(
    'update <space> <template> <tuple>',
    'replace a match and print it; exits with 2 if there is none',
    `update pumps '["p1", {"$type": "string"}]' '["p1", "on"]'`,
  )
    .option(...WAIT)
    .option(...TTL)
    .option(...REQUEST_ID)
    .action(run('update'));
  command('delete <space> <template>', 'remove every match, and print their number', `delete ${job}`)
    .option(...REQUEST_ID)
    .action(run('search', 'delete'));
  command('watch <space> [template]', 'print writes and deletes as they happen', `watch ${job} --on write`)
    .option('--on <event>', 'only write, or only delete')
    .action(run('watch'));
}

export const commands: FeatureCommands = { declare };
