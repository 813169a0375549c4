/** What root makes for a service that runs as another user. Needs root. */
import { chownSync, lstatSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../support/directory.ts';
import { oigy } from '../support/program.ts';

const SERVICE = 61_234;
const ownersIn = (directory) =>
  new Set(readdirSync(directory, { recursive: true }).map((path) => lstatSync(join(directory, path)).uid));

async function succeed(...words) {
  expect(await oigy(words).ended).toMatchObject({ status: 0 });
}

function directoryOf(uid) {
  const directory = temporaryDirectory();
  chownSync(directory, uid, uid);
  return directory;
}

test("root's init, start and restore leave every file to the service", async () => {
  const first = directoryOf(SERVICE);
  await succeed('init', '--config', join(first, 'oigy.toml'));
  expect(ownersIn(first)).toEqual(new Set([SERVICE]));
  const ports = ['amqp', 'amqps', 'http', 'https', 'listen'].flatMap((name) => [`--${name}`, '0']);
  const broker = oigy(['start', '--config', join(first, 'oigy.toml'), ...ports]);
  await expect.poll(() => broker.output.stdout).toContain('"msg":"ready"');
  broker.child.kill('SIGTERM');
  await broker.ended;
  expect(ownersIn(first)).toEqual(new Set([SERVICE]));
  const file = join(temporaryDirectory(), 'backup');
  await succeed('backup', file, '--data', join(first, 'oigy-data'));

  // The service may have another number on the new machine, and root may have made the data directory already.
  const [bare, prepared, roots] = [directoryOf(SERVICE + 1), directoryOf(SERVICE + 1), directoryOf(0)];
  mkdirSync(join(prepared, 'data'));
  await Promise.all([
    succeed('restore', file, '--data', join(bare, 'deep/data')),
    succeed('restore', file, '--data', join(prepared, 'data')),
    succeed('restore', file, '--data', join(roots, 'data')),
  ]);
  expect([bare, prepared, roots].map(ownersIn)).toEqual(
    [SERVICE + 1, SERVICE + 1, SERVICE].map((uid) => new Set([uid])),
  );
});
