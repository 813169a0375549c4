/** The commands that look at and operate a federation. This file and `declare-*.ts` only declare them. */
import type { Command } from 'commander';
import type { Finish } from '../command.ts';
import { declareAccess } from './declare-access.ts';
import { declareBridges } from '../../../features/bridge/commands.ts';
import { declareEntities } from './declare-entities.ts';
import { declareFiles } from './declare-files.ts';
import { declareMessages } from './declare-messages.ts';
import { declareViews } from './declare-views.ts';

export const WORKING = 'Working with queues and messages:';

export function registerOperations(program: Command, finish: Finish): void {
  declareViews(program.commandsGroup('Looking:'), finish);
  declareEntities(program.commandsGroup(WORKING));
  declareMessages(program, finish);
  declareBridges(program);
  declareAccess(program.commandsGroup('Managing access:'));
  declareFiles(program.commandsGroup('Saving and loading:'), finish);
}
