import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from '../support/directory.ts';
import { oigy } from '../support/program.ts';

/** Runs `oigy bench` on a file with this text. */
export function bench(scenario, ...flags) {
  const file = join(temporaryDirectory(), 'mine.toml');
  writeFileSync(file, scenario);
  return oigy(['bench', file, ...flags]).ended;
}
