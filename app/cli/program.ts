import { commands as bridge } from '../../features/bridge/commands.ts';
import { commands as spaces } from '../../features/spaces/commands.ts';
import { run as runWith } from './index.ts';

export const run = (words: readonly string[], path: string): Promise<number> =>
  runWith(words, path, [{ commands: bridge }, { commands: spaces }]);
