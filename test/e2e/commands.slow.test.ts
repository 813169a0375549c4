/** The operator's commands, run as programs against brokers in this process. */
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { channelTo } from '../support/clients.ts';
import { apiOf, numbered } from '../support/api.ts';
import { startTestBrokers } from '../support/brokers.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, oigy, PROGRAM, ROOT } from '../support/program.ts';

let a;
let b;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2);
});

/** Words are split at spaces, unless they come as a list. */
function run(words, { input = '', on = a, login = {} } = {}) {
  const all = [PROGRAM, ...(Array.isArray(words) ? words : words.split(' '))];
  const options = { cwd: temporaryDirectory(), env: { OIGY_HTTP: new URL(on.httpUrl).host, ...login } };
  return new Promise((resolve) => {
    const child = execFile(process.execPath, all, options, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.on('error', () => {}).end(input);
  });
}

async function output(words, options = {}) {
  const { status, stdout, stderr } = await run(words, options);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  return stdout;
}

const failure = (text) => ({ status: 1, stderr: expect.stringMatching(new RegExp(`^oigy: .*${text}.*\n$`)) });

test('lines are published, looked at, moved and consumed, and a count takes no more than it says', async () => {
  await output('queues declare work --arg x-max-length=500');
  await output('queues bind work amq.topic jobs.#');
  const input = `${numbered(250).join('\r\n')}\r\n`;
  expect(await output('publish jobs.new --exchange amq.topic --lines --header n=1', { input })).toBe(
    '250 messages confirmed.\n',
  );
  expect(await output('queues peek work --count 1')).toMatch(
    /^EXCHANGE .*\namq.topic +jobs.new +no +1 B +0\n$/,
  );
  expect(await output('consume work --count 130', { on: b })).toBe(`${numbered(130).join('\n')}\n`);
  expect(JSON.parse(await output('consume work --count 1 --json'))).toMatchObject({
    payload: '130',
    redelivered: false,
    properties: { delivery_mode: 2, headers: { n: 1 } },
  });
  expect(await output('move work b')).toBe('Moved work from a to b.\n');
  await expect.poll(() => output('queues --name wor')).toMatch(/\nwork +running +b +a +119 +0 +0 /);
  expect(await run('queues delete work')).toMatchObject(failure('not empty: --force'));
  await output('queues purge work');
  expect(await run('consume work --count 1 --wait 1ms')).toEqual({
    status: 2,
    stdout: '',
    stderr: 'oigy: got 0 messages of 1\n',
  });
});

const begin = (words) => oigy(words.split(' '), { OIGY_HTTP: new URL(a.httpUrl).host });

test('a reader that pauses, as a pager does, gets all of the output', async () => {
  const body = 'x'.repeat(2_000_000);
  await output('queues declare large');
  await output('publish large', { input: body });
  const { child, ended } = begin('queues peek large --json');
  await once(child.stdout, 'data');
  child.stdout.pause();
  // Longer than a broker waits for the reader of its log.
  await sleep(2500);
  child.stdout.resume();
  const { status, stdout } = await ended;
  expect([status, JSON.parse(stdout)[0].payload.length]).toEqual([0, body.length]);
  await output('queues delete large --force');
});

test('output that a full file cuts short fails its command, and the message stays in its queue', async () => {
  const toSmallFile = (words) =>
    launch(['sh', '-c', `ulimit -f 1 && exec "$0" "$1" ${words} > output`, process.execPath, PROGRAM], {
      OIGY_HTTP: new URL(a.httpUrl).host,
    }).ended;
  await apiOf(a).put('queues/%2F/kept', {});
  await apiOf(a).post('exchanges/%2F/amq.default/publish', {
    routing_key: 'kept',
    payload: 'x'.repeat(5000),
  });
  expect(await toSmallFile('queues peek kept --json')).toMatchObject(failure("can't write the output"));
  expect(await toSmallFile('consume kept --count 1')).toMatchObject(failure("can't write the output"));
  await expect.poll(() => apiOf(a).get('queues/%2F/kept')).toMatchObject({ messages_ready: 1 });
  await apiOf(a).delete('queues/%2F/kept');
});

test('a reader that has had enough of a listing is no failure', async () => {
  const { child, ended } = begin('exchanges');
  child.stdout.destroy();
  expect(await ended).toMatchObject({ status: 0, stderr: '' });
});

test('a watch ends once its reader has gone', async () => {
  const write = () => apiOf(a).post('spaces/watched/write', { tuple: ['job'] });
  await write();
  const { child, ended } = begin('spaces watch watched');
  child.stdout.destroy();
  await expect.poll(() => write().then(() => child.exitCode)).not.toBeNull();
  expect(await ended).toMatchObject(failure("can't write the output"));
  await output('queues delete watched --force');
});

test("a wait beyond the range of Node's timers doesn't end at once", async () => {
  await output('queues declare rare');
  const { ended } = begin('consume rare --count 1 --wait 30d');
  await expect.poll(async () => (await apiOf(a).get('queues/%2F/rare')).consumers).toBe(1);
  await output('publish rare news');
  expect(await ended).toEqual({ status: 0, stdout: 'news\n', stderr: '' });
  await output('queues delete rare --force');
});

test('a client shows in the listings of another broker, which can close it', async () => {
  const channel = await channelTo(b.amqpUrl, { clientProperties: { connection_name: 'pump' } });
  await channel.assertQueue('timed');
  await channel.consume('timed', () => {}, { arguments: { 'x-qos-deadline': 50 } });
  await expect.poll(() => apiOf(a).get('subscriptions')).toMatchObject([{ delivered: 0 }]);
  expect(
    await Promise.all(['subscriptions', 'connections', 'exchanges', 'nodes'].map((word) => output(word))),
  ).toEqual(
    [
      /\ntimed +b +best-effort +- +50 ms .* admitted\n/,
      / on b +guest +AMQP 0-9-1 .* pump\n/,
      /\namq.topic +topic /,
      /\nb +running /,
    ].map((line) => expect.stringMatching(line)),
  );
  const told = new Promise((resolve) => channel.model.once('close', resolve));
  await output('connections close --of guest --reason später');
  expect((await told).message).toContain('später');
});

test('names stay text in tables and in JSON', async () => {
  const name = 'a\u001b[2J\u009b\u202e';
  await apiOf(a).put(`queues/%2F/${encodeURIComponent(name)}`);
  const [table, json] = await Promise.all([output('queues'), output('queues --json')]);
  expect(table).toContain('a\\u001b[2J\\u009b\\u202e  ');
  expect(table + json).toMatch(/^[ -~\n]*$/);
  expect(JSON.parse(json)[0].name).toBe(name);
});

test.each([
  ['publish absent hello', 'reached no queue: there is no queue absent'],
  ['publish key hello --exchange absent', "no exchange 'absent'"],
  ['queues decalre x', 'write declare'],
  ['consume absent', "no queue 'absent'"],
  ['consume work --vhost absent', 'into the vhost absent'],
  ['definitions import -', 'standard input is empty'],
])('oigy %s fails with one line', async (words, reason) => {
  expect(await run(words)).toMatchObject(failure(reason));
});

test('status is 0 while all is well, and 2 once a broker is gone', async () => {
  await expect.poll(() => apiOf(a).get('health')).toEqual({ status: 'ok' });
  expect(await output('status')).toMatch(/^The federation is ok, as a sees it.\n[^]*\nb +running /);
  await b.stop();
  await expect.poll(() => apiOf(a).get('recoveries')).not.toEqual([]);
  const [status, recoveries, unanswered] = await Promise.all([
    run('status'),
    output('recoveries'),
    run(`status --http ${a.amqpPort}`),
  ]);
  expect(status).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(/reaches 0 of the 1 others[^]*\nb +unreachable/),
  });
  expect(recoveries).toMatch(/ ago +b /);
  expect(unanswered).toMatchObject(failure('no HTTP API answers'));
});

test('a slip in a tag or a pattern adds no user, and widens no permission', async () => {
  const input = 'a password';
  const slips = {
    '--tags monitor': 'did you mean monitoring',
    '--tags Monitoring --read ^a$': 'did you mean monitoring',
    '--tags readonly': 'gives no role',
    '--tags=': 'gives no role',
    '--write ^sensor|': 'matches every name',
  };
  for (const [flags, reason] of Object.entries(slips))
    expect(await run(`users add watcher ${flags}`, { input })).toMatchObject(failure(reason));
  await output('users add watcher --tags monitoring --tags night-shift', { input });
  expect(await apiOf(a).get('users/watcher/permissions')).toEqual([]);
  await output('users permit watcher --read ^a$');
  expect(await run('users permit watcher')).toMatchObject(failure('narrower permissions'));
  expect(await run('users limit-topics watcher amq.topik --read ^a$')).toMatchObject(failure('no exchange'));
  await output('users delete watcher');
});

test("the manual's device publishes its own readings, and no other's", async () => {
  const manual = readFileSync(join(ROOT, 'docs/operating/users.md'), 'utf8');
  const [example] = /(?<=```sh\n)[^`]*oigy users add sensor[^`]*(?=\n```)/.exec(manual);
  const login = { OIGY_USER: 'sensor', OIGY_PASSWORD: 'a password' };
  for (const line of example.split('\n')) {
    const [prefix, command] = line.replaceAll("'", '').split('oigy ');
    await output(command, prefix === '' ? { input: login.OIGY_PASSWORD } : { login });
  }
  expect(await run('publish readings.pump 1 --exchange amq.topic', { login })).toMatchObject(
    failure("write access to topic 'readings.pump'"),
  );
  expect(await output('consume readings --count 1')).toBe('21.5\n');
  expect(await output('users')).toMatch(/Routing keys:\n.*\nsensor +\/ +amq.topic /);
  await output('users delete sensor');
});

test('guest adds the first administrator, who imports and exports definitions', async () => {
  expect(await output('users add root --tags administrator', { input: 'se cret\r\n' })).toContain(
    'guest no longer logs in',
  );
  const login = { OIGY_USER: 'root', OIGY_PASSWORD: 'se cret' };
  const file = join(temporaryDirectory(), 'definitions.json');
  const text = readFileSync(
    join(ROOT, 'test/app/http/api/definitions/rabbitmq-4.2.5-definitions.json'),
    'utf8',
  );
  writeFileSync(file, `\ufeff${text}`, 'utf16le');
  expect(await run(['definitions', 'import', file], { login })).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(/Not carried over:[^]*\nqueue +plant +log +there are no streams/),
  });
  await output(['definitions', 'export', file], { login });
  expect(JSON.parse(readFileSync(file, 'utf8'))).toEqual(await apiOf(a, 'root:se cret').get('definitions'));
  expect(await output('users', { login })).toMatch(
    /\nroot +administrator +\/ +\.\* +\.\* +\.\*\nsensor +- +plant +- +\^readings\$ +-\n/,
  );
});
