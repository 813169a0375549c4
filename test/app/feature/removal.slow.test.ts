/** Deleting a feature's folder and its line in features/index.ts must leave a product that builds and runs. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import tsconfig from '../../../tsconfig.json' with { type: 'json' };
import { apiOf } from '../../support/api.ts';
import { channelTo } from '../../support/clients.ts';
import { temporaryDirectory } from '../../support/directory.ts';

const ROOT = join(import.meta.dirname, '../../..');
const TSC = 'node_modules/typescript/bin/tsc';
const FEATURES = readdirSync(join(ROOT, 'features')).filter((name) => name !== 'index.ts');

/** For each feature, whether a running broker has it. */
const PROBES = {
  bridge: (api) => answers(api, 'bridges'),
  'content-topics': (api) => answers(api, 'topics'),
  realtime: (api) => answers(api, 'subscriptions'),
  spaces: (api) => answers(api, 'spaces'),
  async retention(api) {
    const { status } = await api.call('PUT', 'exchanges/%2F/x', {
      type: 'topic',
      arguments: { 'x-retain': 'no' },
    });
    return status === 400;
  },
};

const answers = async (api, route) => (await api.call('GET', route)).status === 200;

function copyWithout(feature: string): string {
  const copy = temporaryDirectory();
  for (const name of [...tsconfig.include, 'scripts', 'package.json', 'tsconfig.json'])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  rmSync(join(copy, 'features', feature), { recursive: true });
  const list = join(copy, 'features/index.ts');
  const lines = readFileSync(list, 'utf8').split('\n');
  const kept = lines.filter((line) => !line.includes(`./${feature}/`));
  expect(kept).toHaveLength(lines.length - 1);
  writeFileSync(list, kept.join('\n'));
  return copy;
}

/** Runs a script with Node, and gives what it printed if it fails. */
const failureOf = (cwd: string, ...words: string[]) =>
  promisify(execFile)(process.execPath, words, { cwd }).then(
    () => undefined,
    ({ stdout, stderr }) => `${words.join(' ')}:\n${stdout}${stderr}`,
  );

/** Starts the built program, and gives the fields of its "ready" line. */
async function startIn(cwd: string) {
  const words = ['dist/oigy.js', 'start', '--amqp', '0', '--http', '0', '--listen', '0'];
  const child = spawn(process.execPath, words, { cwd, env: {}, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });
  for await (const line of createInterface(child.stdout))
    if (line.includes('"ready"')) return JSON.parse(line);
  throw new Error('the broker exited before it was ready');
}

test('every feature has a probe', () => {
  expect(Object.keys(PROBES).sort()).toEqual(FEATURES.toSorted());
});

test.each(FEATURES)(
  'without %s, the rest type-checks, builds and runs',
  { timeout: 300_000 },
  async (feature) => {
    const copy = copyWithout(feature);
    expect(await failureOf(copy, TSC, '-p', '.')).toBeUndefined();
    expect(await failureOf(copy, TSC, '-p', 'app/console/page')).toBeUndefined();
    expect(await failureOf(copy, 'scripts/check-imports.js')).toBeUndefined();
    expect(await failureOf(copy, 'scripts/build.js', '--package')).toBeUndefined();

    const { amqp, http } = await startIn(copy);
    const channel = await channelTo(`amqp://${amqp}`);
    await channel.assertQueue('plain');
    await channel.send('', 'plain');
    expect(await channel.count('plain')).toBe(1);
    const api = apiOf({ httpUrl: `http://${http}` });
    const present = [];
    for (const name of FEATURES) if (await PROBES[name](api)) present.push(name);
    expect(present).toEqual(FEATURES.filter((name) => name !== feature));
  },
);
