/** The package as users get it, made from a copy so that this checkout's dist/ is left alone. */
import { execFile } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { temporaryDirectory } from '../../support/directory.ts';
import { ROOT } from '../../support/program.ts';

const NO_SOURCE = /^(\.git|node_modules|dist|coverage|oigy-data|test|examples)$|\.tgz$/;

/** Without what `npm run` tells its children, such as which project they are in. */
const environment = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_)|npm_config_(local_)?prefix|OIGY_|GIT_)/.test(name),
  ),
);

/** Rejects, with what the command printed, unless its status is 0. */
export function run(cwd, command, ...words) {
  const options = { cwd, env: environment, timeout: 240_000, killSignal: 'SIGKILL' };
  return promisify(execFile)(command, words, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
}

export async function copyOfSources() {
  const copy = temporaryDirectory();
  const filter = (path) => !NO_SOURCE.test(relative(ROOT, path));
  await cp(ROOT, copy, { recursive: true, filter });
  return copy;
}

/** Resolves with the tarball's path. */
export async function pack(copy) {
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  const { stdout } = await run(copy, 'npm', 'pack', '--silent');
  return join(copy, stdout.trim().split('\n').at(-1));
}
