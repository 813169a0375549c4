/** The fixture is what RabbitMQ 4.2.5 answered to GET /api/definitions. Its users' passwords are below. */
import { beforeAll, expect, test } from 'vitest';
import { channelTo } from '../../../../support/clients.ts';
import { apiOf } from '../../../../support/api.ts';
import { startTestBrokers } from '../../../../support/brokers.ts';
import fixture from './rabbitmq-4.2.5-definitions.json' with { type: 'json' };

const OPS = 'ops:ops-pässword';
let a;
let b;
let report;
let api;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2);
  report = await apiOf(a).post('definitions', fixture);
  api = apiOf(b, OPS);
});

test('what RabbitMQ has and oigy has not is listed', () => {
  expect(report.imported).toMatchObject({
    users: 4,
    vhosts: 2,
    permissions: 2,
    policies: 2,
    exchanges: 3,
    queues: 2,
    bindings: 3,
  });
  const listed = report.left_out
    .filter(({ name }) => name !== 'uplink')
    .map(({ kind, name }) => `${kind}: ${name}`);
  expect(listed.sort()).toEqual([
    'binding: readings -> log',
    'exchange: hashed',
    'queue: log',
    'user: guest',
  ]);
});

test('each kind of hash lets its password in, and no other', async () => {
  const statusOf = async (login) => (await apiOf(b, login).call('GET', 'whoami')).status;
  const right = [OPS, 'sensor:sensor-password', 'old:old-password'];
  expect(await Promise.all(right.map(statusOf))).toEqual([200, 200, 200]);
  const wrong = ['ops:ops-password', 'sensor:', 'certified:', 'guest:guest'];
  expect(await Promise.all(wrong.map(statusOf))).toEqual([401, 401, 401, 401]);
});

test('imported permissions, bindings and policies are in force', async () => {
  const channel = await channelTo(`amqp://sensor:sensor-password@127.0.0.1:${b.amqpPort}/plant`);
  for (const key of ['line1.alarm', 'line1.level']) channel.publish('readings', key, Buffer.from(key));
  await channel.waitForConfirms();
  expect(await api.get('queues/plant/alarms')).toMatchObject({ type: 'quorum', messages: 1, policy: 'day' });
  expect((await api.get('queues/%2F/work')).effective_policy_definition).toEqual({ 'max-length': 1000 });
  expect(await api.get('queues/%2F/work/bindings')).toMatchObject([
    { arguments: { 'x-match': 'any', line: 1, kind: 'job' } },
  ]);
});

test('an export gives another federation the same definitions, and adds nothing to its own', async () => {
  await api.put('users/native', { password: 'scrypt' });
  const channel = await channelTo({
    hostname: '127.0.0.1',
    port: a.amqpPort,
    username: 'ops',
    password: 'ops-pässword',
    vhost: 'plant',
  });
  await channel.bindQueue('alarms', 'amq.headers', '', { narrow: 1 });
  await channel.bindQueue((await channel.assertQueue('', { exclusive: true })).queue, 'readings', '#');
  await channel.assertExchange('documents', 'x-content');
  await channel.bindQueue('alarms', 'documents', '', { 'x-jsonpath': '$[?@.level > 3]' });
  const exported = await api.get('definitions');
  expect(exported.queues.map(({ name }) => name)).toEqual(['work', 'alarms']);

  const [other] = await startTestBrokers(1);
  for (const importer of [apiOf(other), api])
    expect((await importer.post('definitions', exported)).left_out).toEqual([]);
  for (const each of [apiOf(other, OPS), api]) expect(await each.get('definitions')).toEqual(exported);
  expect(await apiOf(other, 'native:scrypt').get('whoami')).toMatchObject({ name: 'native' });
  const publish = (payload) => apiOf(other, OPS).post('exchanges/plant/documents/publish', { payload });
  expect([await publish('[{"level": 4}]'), await publish('[{"level": 3}]')]).toEqual([
    { routed: true },
    { routed: false },
  ]);
});

test("one vhost's definitions go into another", async () => {
  const exported = await api.get('definitions/plant');
  await api.put('vhosts/copy');
  expect((await api.post('definitions/copy', exported)).left_out).toEqual([]);
  expect(await api.get('definitions/copy')).toEqual({ ...exported, original_vhost_name: 'copy' });
});

test('a bad entry is listed with its cause, and the others are imported', async () => {
  const { imported, left_out } = await api.post('definitions', {
    users: [
      { name: 'short', password_hash: 'AAAA' },
      { name: 'odd', password_hash: 'AAAA', hashing_algorithm: 'crypt' },
    ],
    queues: [{ name: 'work', vhost: '/' }, { name: 'homeless' }, { name: 'fine', vhost: '/' }],
    bindigs: [{}],
  });
  expect(imported).toEqual({ queues: 1 });
  expect(Object.fromEntries(left_out.map(({ name, reason }) => [name, reason]))).toEqual({
    bindigs: expect.stringContaining('did you mean bindings'),
    short: expect.stringContaining('password hash is not'),
    odd: expect.stringContaining("'crypt' is unknown"),
    work: expect.stringContaining('inequivalent'),
    homeless: 'it has no vhost',
  });
});

test.each([
  ['definitions', { name: 'oigy' }, 'no definitions'],
  ['definitions', { vhosts: [{ name: 'new' }], queues: {} }, 'queues must be a list'],
  ['definitions', { vhosts: [{ name: 'new' }], queues: ['q'] }, 'entry 1 of queues'],
  ['definitions/plant', fixture, '2 vhosts'],
])('a file of the wrong shape changes nothing: %#', async (path, file, reason) => {
  const before = await api.get('vhosts');
  expect(await api.call('POST', path, file)).toMatchObject({
    status: 400,
    body: { reason: expect.stringContaining(reason) },
  });
  expect(await api.get('vhosts')).toEqual(before);
});
