/** The commands that look at and operate a federation. This file and `declare-*.ts` only declare them. */
import type { Command } from 'commander';
import type { Finish } from '../command.ts';
import { declareAccess } from './declare-access.ts';
import { declareEntities } from './declare-entities.ts';
import { declareFiles } from './declare-files.ts';
import { declareMessages } from './declare-messages.ts';
import { declareViews } from './declare-views.ts';

export function registerOperations(program: Command, finish: Finish): void {
  for (const declare of [declareViews, declareEntities, declareMessages, declareAccess, declareFiles])
    declare(program, finish);
}
