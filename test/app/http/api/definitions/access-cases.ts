/** What a file's users, permissions and limits mean. */
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { vi } from 'vitest';
import { type Case, PASSWORD, permission, queue, user } from './site.ts';

const BODY = Buffer.from('x');
const SALT = Buffer.from('salt');

const hashOf = (digest) =>
  Buffer.concat([SALT, createHash(digest).update(SALT).update(PASSWORD).digest()]).toString('base64');
const hashed = (name, digest, more = {}) => ({ name, password_hash: hashOf(digest), tags: '', ...more });
const topics = (name, exchange, write, read) => ({ user: name, exchange, write, read });
const catchAll = (source) => ({
  source,
  destination: 'all',
  destination_type: 'queue',
  routing_key: '#',
  arguments: {},
});
const firstWord = (text) => text.split(' ')[0];

/** Runs each of an object's functions in turn, and gives their results under the same names. */
async function each(probes: Record<string, () => unknown>) {
  const results = {};
  for (const [name, probe] of Object.entries(probes)) results[name] = await probe();
  return results;
}

export const ACCESS_CASES: Case[] = [
  {
    name: 'passwords come hashed, plain or not at all',
    file: {
      users: [
        ...['md5', 'sha256', 'sha512'].map((digest) =>
          hashed(digest, digest, { hashing_algorithm: `rabbit_password_hashing_${digest}` }),
        ),
        hashed('unnamed', 'sha256', { limits: {} }),
        user('plain'),
        { name: 'empty', password_hash: '', tags: [] },
        { name: 'blank', password: '', tags: [] },
        { name: 'none', tags: [] },
      ],
      permissions: ['md5', 'sha256', 'sha512', 'unnamed', 'plain', 'empty', 'blank', 'none'].map((name) =>
        permission(name),
      ),
    },
    observe: (site) =>
      Promise.all([
        Promise.all(['md5', 'sha256', 'sha512', 'unnamed', 'plain'].map((name) => site.admits(name))),
        Promise.all(
          ['empty', 'blank', 'none', 'md5'].map((name) => site.admits(name, name === 'md5' ? 'wrong' : '')),
        ),
      ]),
    expected: [Array(5).fill(true), Array(4).fill(false)],
  },
  {
    name: 'an export of RabbitMQ 3.5 has MD5 hashes and does not say so',
    file: {
      rabbit_version: '3.5.7',
      users: [
        hashed('veteran', 'md5'),
        { name: 'flagged', password_hash: hashOf('md5'), administrator: false },
      ],
      permissions: [permission('veteran'), permission('flagged')],
    },
    observe: (site) => Promise.all([site.admits('veteran'), site.admits('flagged')]),
    expected: [true, true],
  },
  {
    name: 'only commas separate tags',
    file: {
      users: [
        user('commas', { tags: 'monitoring, policymaker' }),
        user('listed', { tags: [' monitoring'] }),
        user('spaces', { tags: 'management,not administrator' }),
      ],
    },
    observe: (site) =>
      Promise.all(
        ['commas', 'listed', 'spaces'].map(async (name) => {
          const isAllowed = async (path) => (await site.apiAs(name).call('GET', path)).status === 200;
          return [
            (await site.api.get(`users/${name}`)).tags,
            await isAllowed('nodes'),
            await isAllowed('users'),
          ];
        }),
      ),
    expected: [
      [['monitoring', 'policymaker'], true, false],
      [['monitoring'], true, false],
      [['management', 'not administrator'], false, false],
    ],
  },
  {
    name: 'permissions look ahead',
    file: { users: [user('app')], permissions: [permission('app', { configure: '^(?!amq\\.|admin\\.).*' })] },
    observe: (site) =>
      Promise.all(
        ['jobs', 'admin.jobs', ''].map((name) =>
          site.attempt('app', (channel) => channel.assertQueue(name)).then(firstWord),
        ),
      ),
    expected: ['ok', 'ACCESS_REFUSED', 'ACCESS_REFUSED'],
  },
  {
    name: 'an impersonator may give another name as user id',
    file: {
      users: [user('gateway', { tags: 'impersonator,management' }), user('honest')],
      permissions: [permission('gateway'), permission('honest')],
      queues: [queue('all')],
    },
    observe: async (site) => {
      const claims = async (name) => [
        firstWord(
          await site.attempt(name, (channel) => channel.sendToQueue('all', BODY, { userId: 'pump' })),
        ),
        await site.accepts10(name, '/queues/all', { user_id: Buffer.from('pump') }),
        (
          await site.apiAs(name).call('POST', `exchanges/${site.vhost}/amq.default/publish`, {
            routing_key: 'all',
            payload: 'x',
            payload_encoding: 'string',
            properties: { user_id: 'pump' },
          })
        ).status,
      ];
      return [await claims('gateway'), await claims('honest'), (await site.drain('all')).length];
    },
    expected: [['ok', true, 200], ['PRECONDITION_FAILED', false, 400], 3],
  },
  {
    name: 'topic writes',
    file: {
      users: [user('pump.1'), user('free')],
      permissions: [permission('pump.1'), permission('free')],
      exchanges: [{ name: 'other', type: 'topic' }],
      topic_permissions: [
        topics('pump.1', 'amq.topic', '^({vhost}\\.)?{username}\\.', ''),
        topics('pump.1', 'amq.fanout', '', ''),
      ],
      queues: [queue('all')],
      bindings: ['amq.topic', 'amq.fanout', 'other'].map(catchAll),
    },
    observe: async (site) => {
      const send = (key, options = {}, exchange = 'amq.topic', name = 'pump.1') =>
        site.attempt(name, (channel) => channel.publish(exchange, key, BODY, options));
      const isSent = async (...terms: Parameters<typeof send>) => (await send(...terms)) === 'ok';
      const link = (key, message = {}) => site.accepts10('pump.1', `/exchanges/amq.topic/${key}`, message);
      const relay = (key) => site.accepts10('pump.1', undefined, { to: `/exchanges/amq.topic/${key}` });
      const post = async (key, headers = {}) => {
        const body = { routing_key: key, payload: 'x', payload_encoding: 'string', properties: { headers } };
        return (
          (await site.apiAs('pump.1').call('POST', `exchanges/${site.vhost}/amq.topic/publish`, body))
            .status === 200
        );
      };
      const [own, other] = ['pump.1.level', 'pump.2.stop'];
      const allowed = await each({
        own: () => isSent(own),
        vhost: () => isSent(`${site.vhost}.${own}`),
        copies: () => isSent(own, { CC: [own], BCC: [own] }),
        fanout: () => isSent(other, {}, 'amq.fanout'),
        elsewhere: () => isSent(other, {}, 'other'),
        free: () => isSent(other, {}, 'amq.topic', 'free'),
        link: () => link(own),
        relay: () => relay(own),
        http: () => post(own),
        other: () => isSent(other),
        lookalike: () => isSent('pump-1.level'),
        cc: () => isSent(own, { CC: [other] }),
        bcc: () => isSent(own, { BCC: [own, other] }),
        otherLink: () => link(other),
        otherRelay: () => relay(other),
        annotation: () => link(own, { message_annotations: { 'x-cc': [other] } }),
        otherHttp: () => post(other),
        httpCc: () => post(own, { CC: [other] }),
      });
      return [
        Object.keys(allowed).filter((name) => allowed[name]),
        (await site.drain('all')).length,
        await send(other),
      ];
    },
    expected: [
      ['own', 'vhost', 'copies', 'fanout', 'elsewhere', 'free', 'link', 'relay', 'http'],
      9,
      "ACCESS_REFUSED - write access to topic 'pump.2.stop' in exchange 'amq.topic' in vhost 'topic-writes' refused for user 'pump.1'",
    ],
  },
  {
    name: 'topic reads',
    file: {
      users: [user('valve')],
      permissions: [permission('valve')],
      topic_permissions: [topics('valve', 'amq.topic', '.*', '^{username}\\.(?!secret)')],
      queues: [queue('all')],
      bindings: [catchAll('amq.topic')],
    },
    observe: (site) => {
      const tried = (method, destination, key) => () =>
        site.attempt('valve', (channel) => channel[method](destination, 'amq.topic', key)).then(firstWord);
      const post = (key) => async () =>
        (
          await site
            .apiAs('valve')
            .call('POST', `bindings/${site.vhost}/e/amq.topic/q/all`, { routing_key: key })
        ).status < 300;
      return each({
        own: tried('bindQueue', 'all', 'valve.#'),
        secret: tried('bindQueue', 'all', 'valve.secret'),
        all: tried('bindQueue', 'all', '#'),
        exchange: tried('bindExchange', 'amq.fanout', '#'),
        unbind: tried('unbindQueue', 'all', '#'),
        http: post('valve.open'),
        otherHttp: post('pump.#'),
      });
    },
    expected: {
      own: 'ok',
      secret: 'ACCESS_REFUSED',
      all: 'ACCESS_REFUSED',
      exchange: 'ACCESS_REFUSED',
      unbind: 'ACCESS_REFUSED',
      http: true,
      otherHttp: false,
    },
  },
  {
    name: 'user limits',
    file: {
      users: [
        user('single', { limits: { 'max-connections': 1 } }),
        user('narrow', { limits: { 'max-channels': 1 } }),
        user('barred', { limits: { 'max-connections': 0 } }),
      ],
      permissions: ['single', 'narrow', 'barred'].map((name) => permission(name)),
    },
    observe: async (site) => {
      await site.api.put('user-limits/narrow/max-connections', { value: -1 });
      const first = await site.connect('single');
      const [second, barred] = [await site.admits('single'), await site.admits('barred')];
      await first.close();
      await vi.waitUntil(() => site.admits('single'), { timeout: 30_000 });
      const narrow = await site.connect('narrow');
      await narrow.createChannel();
      const another = await site.connect('narrow');
      const refusal = once(another, 'error');
      another.createChannel().catch(() => {});
      const [{ code }] = await refusal;
      await site.api.delete('user-limits/narrow/max-connections');
      return [second, barred, code];
    },
    expected: [false, false, 530],
  },
  {
    name: 'vhost limits',
    file: {
      parameters: [
        { component: 'vhost-limits', name: 'limits', value: { 'max-queues': 2, 'max-connections': 2 } },
      ],
      queues: [queue('first')],
    },
    observe: async (site) => {
      const declare = (...names) =>
        site.attempt('guest', async (channel) => {
          for (const name of names) await channel.assertQueue(name);
        });
      return [await declare('second', 'first'), await declare('third'), await site.admits('guest')];
    },
    expected: [
      'ok',
      "PRECONDITION_FAILED - cannot declare queue 'third': queue limit in vhost 'vhost-limits' (2) is reached",
      false,
    ],
  },
];
