// Runs a developer's program that isn't part of dist/ from its source: `run-source.js FILE ARGUMENT...`.
import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');
const [source, ...given] = process.argv.slice(2);
// Inside node_modules, so that it finds the packages, and named so that runs can go on side by side.
const outfile = join(root, 'node_modules', '.cache', `oigy-run-${process.pid}.mjs`);

await build({
  entryPoints: [join(root, source)],
  outfile,
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  sourcemap: 'inline',
});
const words = [...process.execArgv, '--enable-source-maps', outfile, ...given];
const { status } = spawnSync(process.execPath, words, { stdio: 'inherit' });
rmSync(outfile);
process.exitCode = status ?? 1;
