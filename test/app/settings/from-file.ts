import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadSettings } from '../../../app/settings/index.ts';
import { temporaryDirectory } from '../../support/directory.ts';

/** Loads settings with a configuration file of these contents. */
export function fromFile(contents, flags = {}, environment = {}, directory = temporaryDirectory()) {
  const config = join(directory, 'oigy.toml');
  writeFileSync(config, contents);
  return loadSettings({ ...flags, config }, environment);
}
