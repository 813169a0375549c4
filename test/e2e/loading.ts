import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { temporaryDirectory } from '../support/directory.ts';

/**
 * Notes each chunk that the program reads, in the processes that the test starts from now on. The function that it
 * returns gives the code that was loaded since its last call.
 */
export function watchLoading() {
  const directory = temporaryDirectory();
  const [record, preload] = ['loaded', 'preload.mjs'].map((name) => join(directory, name));
  writeFileSync(
    preload,
    `import fs from 'node:fs';
    const read = fs.readFileSync;
    fs.readFileSync = (path, ...more) => {
      const contents = read(path, ...more);
      if (String(path).endsWith('.cjs')) fs.appendFileSync(${JSON.stringify(record)}, contents);
      return contents;
    };`,
  );
  vi.stubEnv('NODE_OPTIONS', `--import=${preload}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  return () => {
    const code = readFileSync(record, 'utf8').replaceAll('\\\n', '');
    writeFileSync(record, '');
    return code;
  };
}
