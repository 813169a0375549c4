import amqp from 'amqplib';
import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { channelTo, freshName, outcome, type TestChannel } from '../../../support/clients.ts';

// Accounts are managed through the first broker and used through the last.
let brokers: TestBroker[];

beforeAll(async () => {
  brokers = await startTestBrokers(3, { user: 'admin', password: 'secret' });
});

const urlOf = (user, vhost = '/', password = 'secret') =>
  `amqp://${user}:${password}@127.0.0.1:${brokers[2].amqpPort}/${encodeURIComponent(vhost)}`;

function http(method, path, body?: object, user = 'admin') {
  const authorization = `Basic ${Buffer.from(`${user}:secret`).toString('base64')}`;
  const headers = { authorization, 'content-type': 'application/json' };
  return fetch(`${brokers[0].httpUrl}/api/${path}`, { method, headers, body: body && JSON.stringify(body) });
}

async function change(method, path, body?: object) {
  expect((await http(method, path, body)).status).toBeOneOf([201, 204]);
}

const permit = (user, patterns, vhost = '%2F') =>
  change('PUT', `permissions/${vhost}/${user}`, { configure: '', write: '', read: '', ...patterns });

async function newUser(patterns, vhost = '%2F') {
  const user = freshName();
  await change('PUT', `users/${user}`, { password: 'secret' });
  await permit(user, patterns, vhost);
  return user;
}

test('guest, strangers and old passwords are refused', async () => {
  const user = await newUser({});
  await channelTo(urlOf(user));
  await change('PUT', `users/${user}`, { password: 'newer' });
  await channelTo(urlOf(user, '/', 'newer'));
  const refused = [urlOf(user), urlOf('guest', '/', 'guest'), urlOf('stranger')];
  await Promise.all(refused.map((url) => expect(amqp.connect(url)).rejects.toThrow(/403/)));
});

test('each operation needs its permission', async () => {
  const admin = await channelTo(urlOf('admin'));
  // A name's letters say what the user may do to it.
  for (const name of ['p.', 'p.c', 'p.w', 'p.r']) {
    await admin.assertQueue(name);
    await admin.assertExchange(name, 'fanout');
  }
  const user = await newUser({ configure: '^p\\..*c', write: '^p\\..*w', read: '^p\\..*r' });
  const cases: [(channel: TestChannel) => Promise<unknown>, string][] = [
    [(c) => c.assertQueue('p.w'), "configure access to queue 'p.w'"],
    [(c) => c.assertQueue(''), "configure access to queue 'amq.gen-"],
    [(c) => c.deleteQueue('p.r'), "configure access to queue 'p.r'"],
    [(c) => c.assertExchange('p.r', 'fanout'), "configure access to exchange 'p.r'"],
    [(c) => c.deleteExchange('p.w'), "configure access to exchange 'p.w'"],
    [(c) => c.checkQueue('p.'), "configure access to queue 'p.'"],
    [(c) => c.checkQueue('missing'), "configure access to queue 'missing'"],
    [(c) => c.checkExchange('p.'), "configure access to exchange 'p.'"],
    [(c) => c.send('p.r', ''), "write access to exchange 'p.r'"],
    [(c) => c.send('missing', ''), "write access to exchange 'missing'"],
    [(c) => c.send('', 'p.w'), "write access to exchange 'amq.default'"],
    [(c) => c.get('p.w'), "read access to queue 'p.w'"],
    [(c) => c.consume('p.c', () => {}), "read access to queue 'p.c'"],
    [(c) => c.purgeQueue('p.c'), "read access to queue 'p.c'"],
    [(c) => c.bindQueue('p.r', 'p.r', ''), "write access to queue 'p.r'"],
    [(c) => c.bindQueue('p.w', 'p.w', ''), "read access to exchange 'p.w'"],
    [(c) => c.bindQueue('p.w', 'oigy.events', '#'), "read access to exchange 'oigy.events'"],
    [(c) => c.unbindQueue('p.w', 'p.c', ''), "read access to exchange 'p.c'"],
    [(c) => c.bindExchange('p.c', 'p.r', ''), "write access to exchange 'p.c'"],
    [
      (c) => c.assertExchange('p.cr', 'direct', { alternateExchange: 'p.r' }),
      "write access to exchange 'p.r'",
    ],
    [
      (c) => c.assertExchange('p.cw', 'direct', { alternateExchange: 'p.w' }),
      "read access to exchange 'p.cw'",
    ],
    [(c) => c.assertQueue('p.cr', { deadLetterExchange: '' }), "write access to exchange 'amq.default'"],
    [(c) => c.assertQueue('p.cw', { deadLetterExchange: 'p.w' }), "read access to queue 'p.cw'"],
  ];
  for (const [act, text] of cases)
    expect(await outcome(urlOf(user), act)).toContain(`403 ACCESS_REFUSED - ${text}`);

  const allowed = await channelTo(urlOf(user));
  await allowed.assertQueue('p.cwr', { deadLetterExchange: 'p.w' });
  await allowed.bindExchange('p.w', 'p.r', '');
  await allowed.assertExchange('p.crw', 'fanout');
  await allowed.bindQueue('p.cwr', 'p.crw', '');
  await allowed.send('p.crw', 'key');
  expect((await allowed.get('p.cwr')).content.toString()).toBe('key');
  expect(await allowed.count('p.w')).toBe(0);
});

test('an open connection follows its permission', async () => {
  const admin = await channelTo(urlOf('admin'));
  const { queue } = await admin.assertQueue(freshName());
  const user = await newUser({ write: '.*', read: '.*' });
  const channel = await channelTo(urlOf(user));
  const seen = [];
  await channel.consume(queue, (message) => seen.push(message && 'message'), { noAck: true });
  await channel.send('', queue);
  await expect.poll(() => seen).toEqual(['message']);

  await permit(user, { write: '.*' });
  await channel.send('', queue);
  await expect.poll(() => seen).toEqual(['message', null]);
  expect(await admin.count(queue)).toBe(1);

  await change('DELETE', `users/${user}`);
  await change('PUT', `users/${user}`, { password: 'secret' });
  await expect(amqp.connect(urlOf(user))).rejects.toThrow(/ConnectionClose|530/);
  await permit(user, { write: '.*' });
  await expect(channel.send('', queue)).rejects.toThrow(/closed/);
  expect((await channel.failed).code).toBe(403);
});

test('vhosts keep equal names apart, and take their contents with them', async () => {
  await change('PUT', 'vhosts/site');
  const user = await newUser({ configure: '.*', write: '.*', read: '.*' }, 'site');
  await expect(amqp.connect(urlOf(user))).rejects.toThrow(/ConnectionClose|530/);
  const [inside, outside] = [await channelTo(urlOf(user, 'site')), await channelTo(urlOf('admin'))];
  for (const channel of [inside, outside]) {
    await channel.assertQueue('twin');
    await channel.bindQueue('twin', 'amq.fanout', '');
  }
  await inside.assertExchange('own', 'topic');
  await inside.send('amq.fanout', '');
  expect([await inside.count('twin'), await outside.count('twin')]).toEqual([1, 0]);

  await change('DELETE', 'vhosts/site');
  await expect(amqp.connect(urlOf('admin', 'site'))).rejects.toThrow(/ConnectionClose|530/);
  await change('PUT', 'vhosts/site');
  await expect(inside.assertQueue('twin')).rejects.toThrow(/403/);
  expect(await outcome(urlOf('admin', 'site'), (channel) => channel.checkQueue('twin'))).toMatch(/^404/);
  expect(await outcome(urlOf('admin', 'site'), (channel) => channel.checkExchange('own'))).toMatch(/^404/);
  expect(await outside.count('twin')).toBe(0);
});

test('a user lists only its own names, and manages nothing', async () => {
  const admin = await channelTo(urlOf('admin'));
  for (const name of ['seen', 'hidden']) {
    await admin.assertQueue(name);
    await admin.assertExchange(name, 'fanout');
    await admin.bindQueue(name, 'seen', '');
  }
  const user = await newUser({ read: '^(seen|amq\\.topic)$' });
  const list = async (path, field) =>
    (await (await http('GET', path, undefined, user)).json()).map((each) => each[field]);
  expect(await list('queues', 'name')).toEqual(['seen']);
  expect(await list('exchanges', 'name')).toEqual(['amq.topic', 'seen']);
  expect(new Set(await list('bindings', 'destination'))).toEqual(new Set(['seen']));
  for (const [method, path, body] of [
    ['GET', 'users'],
    ['PUT', `users/${user}`, { tags: 'administrator' }],
    ['PUT', `permissions/%2F/${user}`, { configure: '.*', write: '.*', read: '.*' }],
    ['PUT', 'vhosts/mine'],
  ])
    expect((await http(method, path, body, user)).status).toBeOneOf([401, 403]);
});

test.each([
  ['DELETE', 'users/admin', undefined, 'last administrator'],
  ['PUT', 'users/admin', { tags: '' }, 'last administrator'],
  ['PUT', 'users/new', { tags: '' }, 'needs a password'],
  ['DELETE', 'vhosts/%2F', undefined, "can't be deleted"],
  ['PUT', 'permissions/%2F/admin', { configure: '(', write: '', read: '' }, 'invalid pattern'],
  ['PUT', 'permissions/none/admin', { configure: '', write: '', read: '' }, "no vhost 'none'"],
])('%s %s with %j is refused', async (method, path, body, reason) => {
  expect(await (await http(method, path, body)).text()).toContain(reason);
});
