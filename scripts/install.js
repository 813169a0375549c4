// Runs `npm ci` unless node_modules already matches the lock file. Needs nothing but Node and npm.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');

function readJson(...path) {
  const file = join(root, ...path);
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}

function isInstalled() {
  // npm writes this file last, so an interrupted install has none.
  const installed = readJson('node_modules', '.package-lock.json')?.packages;
  if (installed === undefined) return false;
  return Object.entries(readJson('package-lock.json').packages).every(([path, wanted]) => {
    // Optional packages are mostly binaries for other platforms.
    if (path === '' || (wanted.optional && installed[path] === undefined)) return true;
    return installed[path]?.version === wanted.version && existsSync(join(root, path));
  });
}

if (!isInstalled()) {
  console.error('Installing dependencies with npm ci…');
  const options = ['ci', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error'];
  const { status } = spawnSync('npm', options, {
    cwd: root,
    // Standard output belongs to the command that the user asked for.
    stdio: ['ignore', process.stderr, process.stderr],
  });
  process.exitCode = status ?? 1;
}
