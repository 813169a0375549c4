/** Declares the built-in commands: their names, flags and help. What they do is in ../actions. */
import type { Command } from 'commander';
import type { Feature } from '../../feature/index.ts';
import { HELP_GROUPS } from '../declare/index.ts';
import { declareAccess } from './access.ts';
import { declareBench } from './bench.ts';
import { declareEntities } from './entities.ts';
import { declareFiles } from './files.ts';
import { declareMembership } from './membership.ts';
import { declareMessages } from './messages.ts';
import { declareSetup } from './setup.ts';
import { declareStart } from './start.ts';
import { declareViews } from './views.ts';

/** The order here is that of `oigy --help`. `path` is the program's own file, which some commands start again. */
export function declareCommands(program: Command, path: string, features: readonly Feature[]): void {
  declareStart(program.commandsGroup('Setting up and running:'), features);
  declareSetup(program, path, features);
  declareBench(program, path, features);
  declareViews(program.commandsGroup(HELP_GROUPS.looking), features);
  declareEntities(program.commandsGroup(HELP_GROUPS.working));
  declareMessages(program);
  for (const { commands } of features) commands?.declare(program);
  declareAccess(program.commandsGroup('Managing access:'));
  declareFiles(program.commandsGroup('Saving and loading:'));
  declareMembership(program.commandsGroup('Changing the members:'));
}
