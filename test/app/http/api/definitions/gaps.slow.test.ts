/** What an import does where oigy can't do as RabbitMQ does. It must err towards keeping messages and refusing users. */
import { get } from 'node:http';
import { beforeAll, expect, test } from 'vitest';
import { apiOf } from '../../../../support/api.ts';
import { startTestBrokers } from '../../../../support/brokers.ts';
import { PASSWORD, permission, QUORUM, queue, Site, user } from './site.ts';

const BACKREFERENCE = '^(\\w+)\\.\\1$';
let broker;

beforeAll(async () => {
  [broker] = await startTestBrokers(1);
});

/** Imports the file of one vhost, and gives a way to that vhost and what was left out. */
async function imported(vhost, file) {
  const site = new Site(broker, vhost);
  const { left_out } = await site.api.post('definitions', { original_vhost_name: vhost, ...file });
  return { site, leftOut: left_out.map(({ kind, name }) => `${kind}: ${name}`).sort() };
}

test('a policy for mirrors or federation is listed, and matches and shields as it did', async () => {
  const { site, leftOut } = await imported('mirrors', {
    policies: [
      { name: 'cap', pattern: '', definition: { 'max-length': 1 } },
      {
        name: 'ha',
        pattern: '^ha',
        priority: 1,
        definition: { 'ha-mode': 'nodes', 'ha-params': ['a'], 'max-length': 5 },
      },
      { name: 'linked', pattern: '^linked', priority: 1, definition: { 'federation-upstream-set': 'all' } },
    ],
    queues: [queue('ha'), queue('ha.quorum', QUORUM), queue('linked')],
  });
  expect(leftOut).toEqual(['policy setting: ha', 'policy setting: linked']);
  expect(await site.kept('ha', 'ha.quorum', 'linked')).toEqual({ ha: 5, 'ha.quorum': 1, linked: 9 });
});

test.each([{ pattern: BACKREFERENCE }, { priority: '1' }, { definition: { overflow: 'reject' } }])(
  'a policy that is refused for %j takes those that it outranks with it',
  async (fault) => {
    const { site, leftOut } = await imported('unreadable', {
      policies: [
        { name: 'cap', pattern: '', definition: { 'max-length': 1 } },
        { name: 'twins', pattern: '^a', priority: 1, definition: { 'queue-mode': 'lazy' }, ...fault },
        { name: 'top', pattern: '^top', priority: 2, definition: { 'max-length': 2 } },
      ],
      queues: [queue('a.a'), queue('top')],
    });
    expect(leftOut).toEqual(['policy: cap', 'policy: twins']);
    expect(await site.kept('a.a', 'top')).toEqual({ 'a.a': 9, top: 2 });
  },
);

test('a backlog is never under a lower policy while the one that shields it is on its way', async () => {
  const { site } = await imported('backlog', { queues: [queue('keep')] });
  await site.attempt('guest', (channel) =>
    ['1', '2'].map((body) => channel.sendToQueue('keep', Buffer.from(body))),
  );
  const others = Array.from({ length: 300 }, (_, index) => ({
    name: `p${index}`,
    pattern: '^x$',
    definition: { expires: 9 },
  }));
  await imported('backlog', {
    policies: [
      { name: 'cap', pattern: '', definition: { 'max-length': 1 } },
      ...others,
      { name: 'keep', pattern: '^keep$', priority: 1, definition: { 'queue-mode': 'lazy' } },
    ],
  });
  expect(await site.drain('keep')).toEqual(['1', '2']);
});

test('a topic permission that cannot be read allows no key', async () => {
  const { site, leftOut } = await imported('topics', {
    users: [user('device')],
    permissions: [permission('device', { vhost: 'topics' })],
    topic_permissions: [
      { vhost: 'topics', user: 'device', exchange: 'amq.topic', write: BACKREFERENCE, read: '' },
    ],
  });
  expect(leftOut).toEqual(['topic permission: device']);
  for (const key of ['a.b', ''])
    expect(
      await site.attempt('device', (channel) => channel.publish('amq.topic', key, Buffer.from(''))),
    ).toMatch(/^ACCESS_REFUSED/);
});

test("a classic queue stays classic through an export, whatever its vhost's default", async () => {
  const { site } = await imported('mixed', { queues: [queue('old')] });
  await site.api.put('vhosts/mixed', { default_queue_type: 'quorum' });
  await imported('copy', { ...(await site.api.get('definitions/mixed')), original_vhost_name: 'copy' });
  expect(await site.api.get('vhosts/copy')).toMatchObject({ default_queue_type: 'quorum' });
  expect(await site.api.get('queues/copy/old')).toMatchObject({ type: 'classic' });
});

test('a vhost that is imported into keeps its settings, and the report says so', async () => {
  const metadata = { default_queue_type: 'quorum', protected_from_deletion: true };
  const { left_out } = await apiOf(broker).post('definitions/%2F', { metadata, queues: [] });
  expect(left_out.map(({ kind }) => kind)).toEqual(['default queue type', 'protection from deletion']);
});

test("RabbitMQ's guest stays on loopback with another password too", async () => {
  await apiOf(broker).post('definitions', { users: [user('guest'), user('remote')] });
  // A request for another host name counts as one from elsewhere.
  const statusOf = (name, host) =>
    new Promise((resolve) =>
      get(`${broker.httpUrl}/api/whoami`, { auth: `${name}:${PASSWORD}`, headers: { host } }, (response) =>
        resolve(response.resume().statusCode),
      ),
    );
  const logins = [
    statusOf('guest', 'localhost'),
    statusOf('guest', 'box.example'),
    statusOf('remote', 'box.example'),
  ];
  expect(await Promise.all(logins)).toEqual([200, 401, 200]);
});
