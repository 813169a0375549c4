/** What no protocol shows directly, on the core of a lone broker. */
import { expect, test } from 'vitest';
import { claims as spaces } from '../../../features/spaces/claims.ts';
import { realClock, silentLog } from '../../../runtime/index.ts';
import {
  binding,
  LOCAL,
  messageTo,
  newDirectory,
  plain,
  REMOTE,
  runtime,
  startGuest,
  startLoneCore,
} from './lone-core.ts';
import { tableOf } from './tables.ts';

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

test('a rejected message goes to its dead-letter exchange', async () => {
  const { client } = await startGuest();
  await client.declareQueue({
    ...plain,
    name: 'key',
    arguments: tableOf({ 'x-dead-letter-exchange': 'amq.fanout' }),
  });
  await client.declareQueue({ ...plain, name: 'dead' });
  await client.bind(binding('amq.fanout', 'dead'));
  await client.publish(messageTo(''), undefined);
  (await client.get('key')).delivery.reject();
  await expect.poll(async () => (await client.get('dead'))?.delivery.message.exchange).toBe('amq.fanout');
});

test('a direct reply address exists until its consumer is cancelled', async () => {
  const { client } = await startGuest();
  const replies = await client.consumeReplies({ credit: () => 1, deliver() {}, cancelled() {} });
  expect(await client.checkQueue(replies.address)).toMatchObject({ consumers: 1 });
  await replies.cancel();
  await expect(client.checkQueue(replies.address)).rejects.toMatchObject({ kind: 'NOT_FOUND' });
});
