/** The package, installed outside the checkout. A git URL needs the registry, for the tools that build it. */
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../../support/directory.ts';
import { ROOT } from '../../support/program.ts';
import { copyOfSources, pack, run } from './package.ts';

const EMBEDDING = `
import { createRequire } from 'node:module';
import { startBroker } from 'oigy';
const broker = await startBroker();
const connection = await createRequire(process.argv[1])('amqplib').connect(broker.url);
const channel = await connection.createConfirmChannel();
await channel.assertQueue('q');
channel.sendToQueue('q', Buffer.from('served'));
await channel.waitForConfirms();
console.log((await channel.get('q')).content.toString());
await connection.close();
await broker.close();
`;

const CONSUMER = `
import { type Broker, startBroker } from 'oigy';
const broker: Broker = await startBroker({ amqp: 0, log: (level, message) => [level.length, message.length] });
export const url: string = broker.url;
// @ts-expect-error: it is no option, which shows that the types are not any.
await startBroker({ port: 1 });
`;

async function installed(source) {
  const project = temporaryDirectory();
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  const { stderr } = await run(
    project,
    'npm',
    'install',
    '--prefer-offline',
    '--no-audit',
    '--no-fund',
    source,
  );
  expect(stderr).not.toMatch(/EBADENGINE|gyp/);
  expect(readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'))).toEqual([
    'oigy',
  ]);
  return project;
}

async function expectToWork(project) {
  const demo = await run(project, join(project, 'node_modules/.bin/oigy'), 'demo', '--once');
  expect(demo.stdout).toContain('The victim returns');
  const words = ['--input-type=module', '--eval', EMBEDDING, join(ROOT, 'package.json')];
  expect((await run(project, process.execPath, ...words)).stdout).toBe('served\n');

  const { exports } = JSON.parse(readFileSync(join(project, 'node_modules/oigy/package.json'), 'utf8'));
  const everyEntry = Object.keys(exports)
    .filter((entry) => !entry.endsWith('.json'))
    .map((entry, index) => `export * as entry${index} from '${join('oigy', entry)}';\n`);
  writeFileSync(join(project, 'entries.js'), everyEntry.join(''));
  await run(project, process.execPath, 'entries.js');
  // With no types of Node's, and with the package's declarations checked too.
  writeFileSync(join(project, 'consumer.ts'), CONSUMER + everyEntry.join(''));
  const strictly = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022'];
  await run(project, join(ROOT, 'node_modules/.bin/tsc'), ...strictly, 'consumer.ts');
}

async function fromTarball() {
  const copy = await copyOfSources();
  mkdirSync(join(copy, 'dist/chunks'), { recursive: true });
  writeFileSync(join(copy, 'dist/chunks/stale-AAAAAAAA.js'), '');
  const project = await installed(await pack(copy));
  const dist = join(project, 'node_modules/oigy/dist');
  expect(existsSync(join(dist, 'chunks/stale-AAAAAAAA.js'))).toBe(false);
  const notices = readFileSync(join(dist, 'THIRD-PARTY-NOTICES.txt'), 'utf8');
  for (const licence of ['commander/LICENSE', 'rhea/LICENSE', 'smol-toml/LICENSE', 'preact/LICENSE'])
    expect(notices).toContain(readFileSync(join(ROOT, 'node_modules', licence), 'utf8').trim());
  expect(notices).toMatch(/^libp2p \d.*\(Apache-2.0 OR MIT\)$/m);
  await expectToWork(project);
}

async function fromGit() {
  const copy = await copyOfSources();
  await run(copy, 'git', 'init', '--quiet');
  await run(copy, 'git', 'add', '--all');
  const author = [
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.invalid',
    '-c',
    'commit.gpgsign=false',
  ];
  await run(copy, 'git', ...author, 'commit', '--quiet', '--message', 'Everything');
  return installed(`git+file://${copy}`);
}

test('from the tarball and from a git URL, the demo passes, a broker serves a client and the types compile', async () => {
  // The slow install goes on meanwhile. The demos take turns, as both would want the usual ports.
  const [git, tarball] = await Promise.allSettled([fromGit(), fromTarball()]);
  expect([git.reason, tarball.reason]).toEqual([undefined, undefined]);
  await expectToWork(git.value);
}, 600_000);
