/** The `oigy` command line: it parses the words with commander, and runs a built-in command or a feature's. */
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf } from '../../runtime/index.ts';
import type { Feature } from '../feature/index.ts';
import { declareCommands } from './commands/index.ts';
import { complain } from './output/index.ts';

/** Commander's own complaints are reworded to look like all the others. */
function outputError(text: string): void {
  complain(`${text.trim().replace(/^error: |\.$/g, '')}; see --help`);
}

/** Runs a command line and resolves with its exit status. `path` is the program's own file. */
export async function run(
  words: readonly string[],
  path: string,
  features: readonly Feature[],
): Promise<number> {
  const program = new Command('oigy')
    .description(manifest.description)
    .version(manifest.version)
    .exitOverride()
    .configureOutput({ outputError });
  try {
    declareCommands(program, path, features);
    await program.parseAsync(words, { from: 'user' });
    return 0;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    complain(messageOf(error));
    return 1;
  }
}
