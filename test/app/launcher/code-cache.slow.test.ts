/** The built program's code cache. A file that V8 has accepted is left alone, and any other is replaced by a new one. */
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../../support/directory.ts';
import { oigy } from '../../support/program.ts';

function newCache() {
  const home = temporaryDirectory();
  const directory = join(home, 'oigy-code');
  const environment = { CACHE_DIRECTORY: '', XDG_CACHE_HOME: home };
  const file = () => join(directory, fs.readdirSync(directory)[0]);
  return {
    home,
    directory,
    environment,
    file,
    writtenAt: () => fs.statSync(file(), { bigint: true }).mtimeNs,
  };
}

async function expectHelp(environment) {
  const ended = await oigy(['--help'], environment).ended;
  expect(ended).toEqual({ status: 0, stdout: expect.stringContaining('run a broker'), stderr: '' });
}

test("a broker's cache is there when it is ready, and serves its next start", async () => {
  const { environment, writtenAt } = newCache();
  async function start() {
    const { child, output, ended } = oigy(
      ['start', '--amqp', '0', '--http', '0', '--listen', '0'],
      environment,
    );
    await expect.poll(() => output.stdout).toContain('"ready"');
    const whenReady = writtenAt();
    child.kill();
    await ended;
    return [whenReady, writtenAt()];
  }
  expect(new Set([...(await start()), ...(await start())]).size).toBe(1);
});

test.each([
  ['is cut short', (file) => fs.truncateSync(file, 50_000)],
  ['is empty', (file) => fs.truncateSync(file)],
  ['has zeros in it', (file) => fs.writeFileSync(file, fs.readFileSync(file).fill(0, 20_000, 30_000))],
  ['others can write', (file) => fs.chmodSync(file, 0o666)],
])('a file that %s is replaced', async (_, spoil) => {
  const { environment, file, writtenAt } = newCache();
  await expectHelp(environment);
  spoil(file());
  const spoilt = writtenAt();
  await expectHelp(environment);
  const replaced = writtenAt();
  await expectHelp(environment);
  expect([replaced === spoilt, writtenAt()]).toEqual([false, replaced]);
});

test('nothing is written if the cache is off, its place is unsafe or a file, or the command fails', async () => {
  const { home, environment } = newCache();
  await expectHelp({ ...environment, NODE_DISABLE_COMPILE_CACHE: '1' });
  await expectHelp({ ...environment, XDG_CACHE_HOME: '/dev/null' });
  await oigy(['nonsense'], environment).ended;
  fs.chmodSync(home, 0o777);
  await expectHelp(environment);
  expect(fs.readdirSync(home)).toEqual([]);
});

test('only the 24 newest files are kept, and any that are not its own', async () => {
  const { directory, environment } = newCache();
  fs.mkdirSync(directory, 0o700);
  const names = ['notes', ...Array.from({ length: 30 }, (_, at) => `old${at}-0123456789abcdef-v20.0.0-x64`)];
  for (const [at, name] of names.entries()) {
    fs.writeFileSync(join(directory, name), '');
    fs.utimesSync(join(directory, name), at, at);
  }
  await expectHelp(environment);
  const kept = [expect.stringMatching(/^help-/), ...['notes', ...names.slice(-23)].sort()];
  expect(fs.readdirSync(directory).sort()).toEqual(kept);
});
