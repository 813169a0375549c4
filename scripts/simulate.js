// Runs the simulator from source, with this command line's arguments. It isn't part of dist/.
import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');
// Inside node_modules, so that it finds the packages, and named so that runs can go on side by side.
const outfile = join(root, 'node_modules', '.cache', `oigy-simulate-${process.pid}.mjs`);

await build({
  entryPoints: [join(root, 'bench/sim/main.ts')],
  outfile,
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  sourcemap: 'inline',
});
const words = [...process.execArgv, '--enable-source-maps', outfile, ...process.argv.slice(2)];
const { status } = spawnSync(process.execPath, words, { stdio: 'inherit' });
rmSync(outfile);
process.exitCode = status ?? 1;
