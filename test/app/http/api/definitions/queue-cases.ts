/** What a file's queues, exchanges, bindings and policies mean. */
import { type Case, QUORUM, queue } from './site.ts';

const policy = (name, pattern, priority, definition, applyTo = 'queues') => ({
  name,
  pattern,
  priority,
  definition,
  'apply-to': applyTo,
});
const operatorPolicy = (name, pattern, priority, definition) => ({
  component: 'operator_policy',
  name,
  value: { pattern, priority, definition, 'apply-to': 'queues' },
});
const binding = (source, destination, table = {}) => ({
  source,
  destination,
  destination_type: 'queue',
  routing_key: '',
  arguments: table,
});

/** Each of these keys, and whether a policy that has it matches a classic and a quorum queue. */
const TYPED_KEYS = [
  ['max-age', '7D', false, false],
  ['stream-max-segment-size-bytes', 1000, false, false],
  ['initial-cluster-size', 1, false, false],
  ['stream-filter-size-bytes', 32, true, true],
  ['delivery-limit', 5, false, true],
  ['dead-letter-strategy', 'at-most-once', false, true],
  ['max-in-memory-length', 5, false, true],
  ['max-in-memory-bytes', 5, false, true],
  ['target-group-size', 1, false, true],
  ['queue-mode', 'lazy', true, false],
  ['queue-master-locator', 'client-local', true, false],
  ['queue-leader-locator', 'balanced', true, true],
  ['queue-version', 2, true, true],
  ['consumer-timeout', 3_600_000, true, true],
] as const;
const TYPED_QUEUES = TYPED_KEYS.flatMap(([key]) => [`${key}.classic`, `${key}.quorum`]);

export const QUEUE_CASES: Case[] = [
  {
    name: 'queues and exchanges are durable unless they say otherwise',
    file: {
      queues: [
        { name: 'plain' },
        { name: 'quorum', arguments: QUORUM },
        { name: 'fleeting', durable: false },
      ],
      exchanges: [
        { name: 'plain', type: 'topic', arguments: [] },
        { name: 'fleeting', type: 'topic', durable: false },
        { name: 'amq.rabbitmq.log', type: 'topic' },
      ],
    },
    observe: async ({ api, vhost }) => {
      const paths = [
        'queues/*/plain',
        'queues/*/quorum',
        'queues/*/fleeting',
        'exchanges/*/plain',
        'exchanges/*/fleeting',
      ];
      return Promise.all(paths.map(async (path) => (await api.get(path.replace('*', vhost))).durable));
    },
    expected: [true, true, false, true, false],
  },
  {
    name: 'a policy matches only the types of queue that know all its keys',
    file: {
      policies: [
        policy('fallback', '', 0, { 'max-length': 6 }),
        ...TYPED_KEYS.map(([key, value]) => policy(key, `^${key}\\.`, 1, { [key]: value, 'max-length': 2 })),
      ],
      queues: TYPED_QUEUES.map((name) => queue(name, name.endsWith('quorum') ? QUORUM : {})),
    },
    observe: (site) => site.kept(...TYPED_QUEUES),
    expected: Object.fromEntries(
      TYPED_KEYS.flatMap(([key, , classic, quorum]) => [
        [`${key}.classic`, classic ? 2 : 6],
        [`${key}.quorum`, quorum ? 2 : 6],
      ]),
    ),
  },
  {
    name: 'a higher policy shields its queues and exchanges, whatever its keys',
    file: {
      policies: [
        policy('cap', '.*', 0, { 'max-length': 3, 'alternate-exchange': 'amq.fanout' }, 'all'),
        policy('lazy', '^lazy', 9, { 'queue-mode': 'lazy' }),
        policy('tuned', '^tuned', 9, { 'queue-version': 2 }, 'all'),
        policy('never', '^never', 9, { 'message-ttl': 1e12 }),
        policy('streams', '.*', 10, { 'max-length-bytes': 1 }, 'streams'),
        policy('none', '^spare$', 9, { 'queue-version': 2 }),
      ],
      queues: [
        queue('lazy'),
        queue('lazy.quorum', QUORUM),
        queue('tuned'),
        queue('never'),
        queue('other'),
        queue('spare'),
      ],
      exchanges: ['tuned', 'other'].map((name) => ({ name, type: 'direct' })),
      bindings: [binding('amq.fanout', 'spare')],
    },
    observe: async (site) => {
      await site.attempt('guest', (channel) => {
        for (const name of ['tuned', 'other']) channel.publish(name, '', Buffer.from(name));
      });
      return [await site.kept('lazy', 'lazy.quorum', 'tuned', 'never', 'other'), await site.drain('spare')];
    },
    expected: [{ lazy: 9, 'lazy.quorum': 3, tuned: 9, never: 9, other: 3 }, ['other']],
  },
  {
    name: 'policies look ahead and behind',
    file: {
      policies: [policy('most', '^(?!keep\\.).*(?<!\\.dead)$', 0, { 'max-length': 1 })],
      queues: ['jobs', 'keep.jobs', 'jobs.dead', 'jobs.keep.x'].map((name) => queue(name)),
    },
    observe: (site) => site.kept('jobs', 'keep.jobs', 'jobs.dead', 'jobs.keep.x'),
    expected: { jobs: 1, 'keep.jobs': 9, 'jobs.dead': 9, 'jobs.keep.x': 1 },
  },
  {
    name: 'an operator policy tightens what policies and arguments allow',
    file: {
      parameters: [
        operatorPolicy('cap', '.*', 0, { 'max-length': 4 }),
        operatorPolicy('refuse', '^refusing', 1, { 'max-length': 1, overflow: 'reject-publish' }),
        operatorPolicy('free', '^free', 1, { 'queue-version': 2 }),
      ],
      policies: [
        policy('wide', '^wide', 0, { 'max-length': 7 }),
        policy('narrow', '^narrow', 0, { 'max-length': 2 }),
        policy('dropping', '^refusing', 0, { overflow: 'drop-head' }),
      ],
      queues: [
        queue('own', { 'x-max-length': 8 }),
        ...['wide', 'narrow', 'free', 'refusing'].map((name) => queue(name)),
      ],
    },
    observe: async (site) => {
      const channel = await (await site.connect()).createConfirmChannel();
      for (const body of ['first', 'second'])
        await new Promise((resolve) => channel.sendToQueue('refusing', Buffer.from(body), {}, resolve));
      return [await site.kept('own', 'wide', 'narrow', 'free'), await site.drain('refusing')];
    },
    expected: [{ own: 4, wide: 4, narrow: 2, free: 9 }, ['first']],
  },
  {
    name: 'a queue that names no type gets the default of its vhost, if it can',
    file: {
      vhosts: [{ metadata: { default_queue_type: 'quorum' } }],
      queues: [queue('orders', QUORUM), queue('typeless'), queue('classic', { 'x-queue-type': 'classic' })],
    },
    observe: async (site) => {
      const { api, vhost } = site;
      const declared = await site.attempt('guest', async (channel) => {
        for (const name of ['orders', 'typeless', 'new']) await channel.assertQueue(name);
        await channel.assertQueue('transient', { durable: false });
        await channel.assertQueue('auto', { autoDelete: true });
        await channel.assertQueue('exclusive', { exclusive: true });
      });
      await api.put(`queues/${vhost}/put`, { durable: true });
      await api.put('vhosts/by-put', { default_queue_type: 'quorum' });
      await api.put('queues/by-put/q', { durable: true });
      const names = ['typeless', 'new', 'put', 'classic', 'transient', 'auto', 'exclusive'];
      const paths = [...names.map((name) => `${vhost}/${name}`), 'by-put/q'];
      const types = await Promise.all(paths.map(async (path) => (await api.get(`queues/${path}`)).type));
      const other = await site.attempt('guest', (channel) => channel.assertQueue('classic'));
      return [declared, types.join(' '), /^\w+/.exec(other)[0]];
    },
    expected: ['ok', 'quorum quorum quorum classic classic classic classic quorum', 'PRECONDITION_FAILED'],
  },
  {
    name: 'the type undefined is no type',
    file: {
      vhosts: [{ metadata: { default_queue_type: 'undefined' } }],
      queues: [queue('jobs', { 'x-queue-type': 'undefined' })],
    },
    observe: async ({ api, vhost }) => (await api.get(`queues/${vhost}/jobs`)).type,
    expected: 'classic',
  },
  {
    name: 'the numbers of a headers binding keep their type and all their digits',
    file: {
      queues: ['whole', 'float', 'long'].map((name) => queue(name)),
      bindings: [
        binding('amq.headers', 'whole', { n: 2 }),
        binding('amq.headers', 'float', { n: '=2.0' }),
        binding('amq.headers', 'long', { n: '=9007199254740993' }),
      ],
    },
    respell: (text) => text.replaceAll(/"=(.*?)"/g, '$1'),
    observe: async (site) => {
      const values = {
        whole: 2,
        float: { '!': 'double', value: 2 },
        long: { '!': 'long', value: 9007199254740993n },
      };
      await site.attempt('guest', (channel) => {
        for (const [name, n] of Object.entries(values))
          channel.publish('amq.headers', '', Buffer.from(name), { headers: { n } });
      });
      return Promise.all(Object.keys(values).map((name) => site.drain(name)));
    },
    expected: [['whole'], ['float'], ['long']],
  },
  {
    name: 'a protected vhost cannot be deleted',
    file: {
      vhosts: [{ metadata: { description: 'The plant', tags: ['live'], protected_from_deletion: true } }],
    },
    observe: async ({ api, vhost }) => {
      const { description, tags } = await api.get(`vhosts/${vhost}`);
      const refused = await api.call('DELETE', `vhosts/${vhost}`);
      await api.delete(`vhosts/${vhost}/deletion/protection`);
      return [description, tags, refused.status, (await api.call('DELETE', `vhosts/${vhost}`)).status];
    },
    expected: ['The plant', ['live'], 412, 204],
  },
];
