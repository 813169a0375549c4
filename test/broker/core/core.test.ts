/** What no protocol shows directly, on the core of a lone broker with a real store and topology. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { memoryIn } from '../../../app/data-directory/last-start.ts';
import { loadIdentity } from '../../../app/data-directory/secrets.ts';
import { createCore, firstAdministrator, queueSettingsFor } from '../../../broker/core/index.ts';
import { startFederation } from '../../../broker/federation/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { openRealDisk, openStore } from '../../../broker/store/index.ts';
import { encodeProperties } from '../../../broker/codec/amqp091/index.ts';
import { claims as spaces } from '../../../features/spaces/claims.ts';
import { realClock, realRandom, silentLog } from '../../../runtime/index.ts';
import { startLibp2pTransport, startTopology } from '../../../topology/index.ts';
import { KEY, profileOf } from '../../topology/harness.ts';

const runtime = { clock: realClock, random: realRandom, log: silentLog };
const LOCAL = { address: '127.0.0.1', local: true };
const REMOTE = { address: '192.0.2.7', local: false };
const plain = { durable: true, exclusive: false, autoDelete: false, internal: false, arguments: new Map() };

async function newDirectory() {
  const data = await mkdtemp(join(tmpdir(), 'oigy-core-'));
  onTestFinished(() => rm(data, { recursive: true, force: true }));
  return data;
}

async function startLoneCore(options = {}, directory?: string) {
  const data = directory ?? (await newDirectory());
  const store = await openStore({ runtime, disk: await openRealDisk(join(data, 'store')) });
  const transport = await startLibp2pTransport({ runtime, identity: await loadIdentity(data) });
  const mesh = startTopology({
    runtime,
    transport,
    profile: profileOf('lone', []),
    key: KEY,
    join: [],
    peerStore: memoryIn(store),
  });
  const federation = startFederation({
    runtime,
    mesh,
    store,
    settingsOf: queueSettingsFor(options.claims ?? []),
  });
  const administrator =
    options.administrator && (await firstAdministrator(options.administrator, realRandom));
  const core = createCore({ runtime, federation, mesh, store, claims: [], ...options, administrator });
  let closed;
  const close = () =>
    (closed ??= (async () => {
      core.stop();
      federation.stop();
      await mesh.stop();
      await store.close();
    })());
  onTestFinished(close);
  return { ...core, close };
}

async function startGuest(options = {}) {
  const core = await startLoneCore(options);
  return { core, client: core.connect(await core.login('guest', 'guest', LOCAL), '/') };
}

const binding = (source, destination, routingKey = '') => ({
  source,
  destinationKind: 'queue',
  destination,
  routingKey,
  arguments: new Map(),
});

const messageTo = (exchange, properties = encodeProperties({}), body = Buffer.from('body')) =>
  new Message(MessageFormat.amqp091, exchange, 'key', true, 0, NO_TTL, properties, body);

test('guest works from loopback until there is an administrator', async () => {
  const { core, client } = await startGuest();
  await expect(core.login('guest', 'guest', REMOTE)).rejects.toThrow(/Login was refused/);
  await client.declareQueue({ ...plain, name: 'q' });
  await core.management.putUser(client.user, 'root', { password: 'secret', tags: ['administrator'] });
  await expect(core.login('guest', 'guest', LOCAL)).rejects.toThrow(/Login was refused/);
  await expect(client.checkQueue('q')).rejects.toThrow(/refused for user 'guest'/);
  expect(() => core.management.users(client.user)).toThrow(/not an administrator/);
  expect(await core.login('root', 'secret', REMOTE)).toEqual({ name: 'root', administrator: true });
});

test('a failed login is answered only after its delay', async () => {
  const delays = [];
  const clock = {
    ...realClock,
    now: () => 0,
    after: (ms, run) => (delays.push({ ms, run }), { cancel() {} }),
  };
  const { core } = await startGuest({ runtime: { ...runtime, clock } });
  let answer = 'none';
  core.login('nobody', 'nothing', LOCAL).catch(({ kind }) => (answer = kind));
  await expect.poll(() => delays).toMatchObject([{ ms: 500 }]);
  expect(answer).toBe('none');
  delays[0].run();
  await expect.poll(() => answer).toBe('ACCESS_REFUSED');
});

test('a restart keeps users and routes, and makes no second first administrator', async () => {
  const data = await newDirectory();
  const first = await startLoneCore({ administrator: { name: 'root', password: 'one' } }, data);
  const before = first.connect(await first.login('root', 'one', REMOTE), '/');
  await before.declareQueue({ ...plain, name: 'q' });
  await before.declareExchange({ ...plain, name: 'x', kind: 'topic' });
  await before.bind(binding('x', 'q', '*'));
  await first.close();

  const second = await startLoneCore({ administrator: { name: 'root', password: 'two' } }, data);
  await expect(second.login('root', 'two', REMOTE)).rejects.toThrow(/Login was refused/);
  const after = second.connect(await second.login('root', 'one', REMOTE), '/');
  expect(after.publish(messageTo('x'), undefined)).toBe('routed');
  expect(after.describeQueue('q')).toMatchObject({ durable: true, node: 'lone', members: ['lone'] });
  expect(after.bindingsFrom('x')).toEqual([binding('x', 'q', '*')]);
});

test('limits refuse only what is new, and a delete makes room', async () => {
  const { client } = await startGuest({ limits: { queue: 1, exchange: 1, binding: 1 } });
  const declareAll = (name) => [
    () => client.declareQueue({ ...plain, name }),
    () => client.declareExchange({ ...plain, name, kind: 'direct' }),
    () => client.bind(binding('amq.direct', name)),
  ];
  for (const declare of [...declareAll('a'), ...declareAll('a')]) await declare();
  const [queue, exchange] = declareAll('b');
  await expect(queue()).rejects.toThrow('the queue limit (1) is reached');
  await expect(exchange()).rejects.toThrow('the exchange limit (1) is reached');
  await expect(client.bind(binding('a', 'a'))).rejects.toThrow('the binding limit (1) is reached');
  await client.deleteQueue('a', {});
  await client.deleteExchange('a', {});
  for (const declare of declareAll('b')) await declare();
});

test('a publish to several queues is confirmed once, and waits for the full ones', async () => {
  const { client } = await startGuest();
  for (const name of ['a', 'b', 'c']) {
    await client.declareQueue({ ...plain, name });
    await client.bind(binding('amq.fanout', name));
  }
  const confirms = [];
  const body = Buffer.alloc(512 * 1024);
  let result = 'routed';
  let sent = 0;
  for (; result === 'routed' && sent < 500; sent++)
    result = client.publish(messageTo('amq.fanout', undefined, body), {
      settled: (stored) => confirms.push(stored),
    });
  expect(result).toBe('congested');
  await new Promise((resolve) => client.whenRoom(resolve));
  for (const name of ['a', 'b', 'c'])
    await expect.poll(async () => (await client.checkQueue(name)).messages).toBe(sent);
  await expect.poll(() => confirms).toEqual(Array.from({ length: sent }, () => true));
});

test('headers that do not decode are refused, and routing goes on', async () => {
  const { client } = await startGuest();
  await client.declareQueue({ ...plain, name: 'q' });
  await client.bind(binding('amq.match', 'q'));
  const broken = Buffer.from([0x20, 0, 0, 0, 0, 3, 1, 0x61, 0x3f]);
  expect(() => client.publish(messageTo('amq.match', broken), undefined)).toThrow(/^invalid message/);
  expect(client.publish(messageTo('amq.match'), undefined)).toBe('routed');
});

test('an announcement reaches those bound to it, as JSON', async () => {
  const { core, client } = await startGuest();
  await client.declareQueue({ ...plain, name: 'q' });
  await client.bind(binding('oigy.events', 'q', 'recovery.*'));
  core.management.announce('other.thing', { n: 1 });
  core.management.announce('recovery.completed', { n: 2 });
  const { delivery, ready } = await client.get('q');
  expect([JSON.parse(delivery.message.body), ready]).toEqual([{ n: 2 }, 0]);
});

test('a client that closes during a declare leaves no exclusive queue', async () => {
  const { core, client } = await startGuest();
  const { user } = client;
  const other = core.connect(user, '/');
  await other.declareQueue({ ...plain, name: 'taken', exclusive: true });
  const declares = ['taken', 'free'].map((name) => client.declareQueue({ ...plain, name, exclusive: true }));
  other.close();
  client.close();
  await Promise.allSettled(declares);
  expect(core.management.queues(user)).toEqual([]);
});

test('a deleted vhost leaves no binding between built-in exchanges', async () => {
  const { core, client } = await startGuest();
  const { user } = client;
  await core.management.putVhost(user, 'site');
  const forward = { ...binding('amq.topic', 'amq.fanout'), destinationKind: 'exchange' };
  for (const each of [client, core.connect(user, 'site')]) await each.bind(forward);
  await core.management.deleteVhost(user, 'site');
  expect(core.management.bindings(user)).toMatchObject([{ vhost: '/' }]);
});

test('the routing graphs of deleted vhosts are dropped, and a vhost of the same name routes', async () => {
  const { core, client } = await startGuest();
  const { user } = client;
  const useVhost = async (vhost) => {
    await core.management.putVhost(user, vhost);
    const inside = core.connect(user, vhost);
    await core.management.putVhost(user, 'other');
    await inside.declareQueue({ ...plain, name: 'q' });
    await inside.bind(binding('amq.fanout', 'q'));
    expect(inside.publish(messageTo('amq.fanout'), undefined)).toBe('routed');
  };
  for (const vhost of ['a', 'b', 'a']) {
    await useVhost(vhost);
    await core.management.deleteVhost(user, vhost);
  }
  await useVhost('c');
  expect([...core.management.parts.tables.graphs.keys()]).toEqual(['/', 'c']);
});

test('the log tells a user without a password from no user', async () => {
  const reasons = [];
  const log = { ...silentLog, warn: ({ reason }) => reasons.push(reason) };
  const { core, client } = await startGuest({ runtime: { ...runtime, log } });
  await core.management.putUser(client.user, 'device', { hash: { algorithm: '', base64: '' } });
  await Promise.allSettled(['device', 'nobody'].map((name) => core.login(name, 'secret', REMOTE)));
  expect(reasons).toEqual(['the user has no password', 'no such user']);
});

test("a space that is written to as its client closes still counts against the vhost's limit", async () => {
  const { core, client } = await startGuest({ claims: [spaces] });
  await core.management.putLimits(client.user, 'vhost', '/', { 'max-queues': 0 });
  const writing = (await client.endpoint('amq.spaces')).call('space', 'write', { tuple: ['a'] });
  client.close();
  expect(await writing).toMatchObject({ reason: expect.stringContaining('queue limit') });
  expect(core.management.queues(client.user)).toEqual([]);
});
