/** A box that is lost, and made again from its backup. */
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { backUp, restore } from '../../app/backup/index.ts';
import { loadSettings } from '../../app/settings/index.ts';
import { startBroker } from '../../app/wiring/broker.ts';
import { silentLog } from '../../runtime/index.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, PROGRAM, ROOT } from '../support/program.ts';

const PLACE = { name: 'pump', subnet: 'north', zone: 'cellar', landmark: true, recovery: 'landmark' };

/** Runs a line of the shell in a directory. */
const sh = (directory, line) =>
  launch(['sh', '-c', `cd "$0"; umask 022; oigy() { "$NODE" "$PROGRAM" "$@"; }; ${line}`, directory], {
    NODE: process.execPath,
    PROGRAM,
  }).ended;

/** A directory in which a broker has run, with its settings given as flags. */
async function newBox(flags = {}) {
  const directory = temporaryDirectory();
  const data = join(directory, 'oigy-data');
  const settings = await loadSettings({ amqp: '0', http: '0', listen: '0', data, ...flags }, {});
  await (await startBroker(settings, silentLog)).close();
  return {
    directory,
    data,
    config: join(directory, 'oigy.toml'),
    file: join(temporaryDirectory(), 'backup'),
  };
}

test('a backup goes through pipes, and brings back the settings file and the TLS files beside it', async () => {
  const { directory, config } = await newBox();
  const text =
    '# Mine\nname = "pump"\nmax-memory = "99MB"\ntls-key = "tls/key.pem"\ntls-ca = "/nowhere/ca.pem"\n';
  writeFileSync(config, text);
  mkdirSync(join(directory, 'tls'));
  writeFileSync(join(directory, 'tls/key.pem'), 'secret');
  const other = temporaryDirectory();
  const { status, stderr } = await sh(directory, `oigy backup - | (cd ${other} && oigy restore -)`);
  expect({ status, stderr }).toEqual({
    status: 0,
    stderr: expect.stringMatching(/standard output[^]*nowhere\/ca.pem/),
  });
  expect(readdirSync(directory).sort()).toEqual(['oigy-data', 'oigy.toml', 'tls']);
  for (const path of ['oigy.toml', 'tls/key.pem', 'oigy-data/key']) {
    expect(readFileSync(join(other, path))).toEqual(readFileSync(join(directory, path)));
    expect(statSync(join(other, path)).mode & 0o777).toBe(0o600);
  }
  expect(readdirSync(join(other, 'oigy-data')).filter((name) => name.endsWith('.partial'))).toEqual([]);
});

test('a backup to standard output is private in a file, and fails if its reader has gone', async () => {
  const { directory } = await newBox();
  expect(await sh(directory, 'oigy backup - --json > copy')).toMatchObject({ status: 0, stdout: '' });
  expect(statSync(join(directory, 'copy')).mode & 0o777).toBe(0o600);
  await restore(join(directory, 'copy'), temporaryDirectory());
  const { stderr } = await sh(directory, '(oigy backup -; echo status $? >&2) | true');
  expect(stderr).toMatch(/can't write the output.*\nstatus 1/);
});

test.each(['init --config -', 'init --data -', 'backup x --data -', 'bench throughput --html -'])(
  '"oigy %s" makes no file named -',
  async (line) => {
    const directory = temporaryDirectory();
    const refusal = { status: 1, stderr: expect.stringContaining("can't be standard") };
    expect(await sh(directory, `oigy ${line}`)).toMatchObject(refusal);
    expect(readdirSync(directory)).toEqual([]);
  },
);

test("a backup doesn't replace a link", async () => {
  const { data, file } = await newBox();
  writeFileSync(`${file}.old`, '');
  symlinkSync(`${file}.old`, file);
  await expect(backUp(data, file)).rejects.toThrow('not a plain file');
});

test('a broker that had no settings file keeps its name and place, unless it is given others', async () => {
  const { data, file } = await newBox(PLACE);
  await backUp(data, file);
  const restored = temporaryDirectory();
  expect(await restore(file, restored)).toMatchObject({ name: 'pump', config: undefined });
  expect(await loadSettings({ data: restored }, {})).toMatchObject(PLACE);
  expect(await loadSettings({ data: restored }, { OIGY_NAME: 'tank' })).toMatchObject({
    ...PLACE,
    name: 'tank',
  });
});

test("the release's data directory gives its broker's name", async () => {
  const file = join(temporaryDirectory(), 'backup');
  await backUp(join(ROOT, 'test/e2e/data-1'), file);
  expect(await restore(file, temporaryDirectory())).toMatchObject({ name: 'pump' });
});

test('a settings file is pointed at the new data directory, and overwrites no other', async () => {
  const { data, config, file } = await newBox(PLACE);
  writeFileSync(config, 'zone = "cellar"\ndata = "oigy-data"\n');
  await backUp(data, file, config);
  const other = temporaryDirectory();
  const otherConfig = join(other, 'oigy.toml');
  expect(await restore(file, join(other, 'one'))).toMatchObject({ config: otherConfig, notes: [] });
  expect(await loadSettings({ config: otherConfig }, {})).toMatchObject({
    ...PLACE,
    data: join(other, 'one'),
  });

  writeFileSync(otherConfig, 'data = "one"');
  expect(await loadSettings({ config: otherConfig }, {})).toMatchObject({ name: 'pump', zone: '' });
  expect((await restore(file, join(other, 'two'))).notes).toEqual([
    expect.stringContaining('oigy.toml.restored'),
  ]);
  expect(readFileSync(otherConfig, 'utf8')).toBe('data = "one"');
  expect(readFileSync(`${otherConfig}.restored`, 'utf8')).toContain('data = "two"');
});

test('with --config /dev/null, no settings file is taken or put back', async () => {
  const { data, config, file } = await newBox();
  expect((await backUp(data, file, '/dev/null')).settings).toBeUndefined();
  writeFileSync(config, 'name = "pump"');
  await backUp(data, file, config);
  const other = temporaryDirectory();
  expect(await restore(file, join(other, 'data'), '/dev/null')).toMatchObject({
    config: undefined,
    notes: [],
  });
  expect(readdirSync(other)).toEqual(['data']);
});

test("a restore that can't write the settings leaves nothing behind", async () => {
  const { data, config, file } = await newBox();
  writeFileSync(config, '');
  await backUp(data, file, config);
  const target = join(temporaryDirectory(), 'data');
  await expect(restore(file, target, join(file, 'oigy.toml'))).rejects.toThrow('--config');
  expect(existsSync(target)).toBe(false);
});
