/**
 * Shovels in the forms that RabbitMQ's exports have, and what each must do. The same cases run on oigy and, in the
 * system tests, on RabbitMQ's own shovel.
 */
import { expect, onTestFinished } from 'vitest';
import { channelTo } from '../../../support/clients.ts';
import { apiOf } from '../../../support/api.ts';
import { fresh, reader } from './tools.ts';

interface Names {
  /** Both brokers have an exchange of this name, by default of the type topic. */
  readonly x: string;
  /** A queue that isn't there before the import. */
  readonly q: string;
  /** The other broker has it, bound to its `x` with `#`. */
  readonly inbox: string;
  readonly url: string;
  readonly user: string;
}

interface ShovelCase {
  readonly name: string;
  value(names: Names): object;
  /** Each message is published here to `x` with its key as its body, unless it goes to the source queue. */
  readonly keys: readonly string[];
  /** The messages in the inbox, each as `EXCHANGE KEY BODY`, with the names of `Names` for their values. */
  readonly expected: readonly string[];
  readonly properties?: object;
  readonly exchangeType?: string;
  readonly sourceType?: string;
}

const fromExchange = ({ x, url }: Names) => ({ 'src-uri': 'amqp://', 'src-exchange': x, 'dest-uri': url });
const everything = (names: Names) => ({ ...fromExchange(names), 'src-exchange-key': '#' });
const fromQueue = ({ q, url, inbox }: Names) => ({
  'src-uri': 'amqp://',
  'src-queue': q,
  'dest-uri': url,
  'dest-queue': inbox,
});

export const SHOVEL_CASES: readonly ShovelCase[] = [
  {
    name: 'without a source key, a topic exchange gives it nothing',
    value: (names) => ({ ...fromExchange(names), 'dest-queue': names.inbox }),
    keys: ['private', ''],
    expected: [],
  },
  {
    name: 'with an empty source key, a direct exchange gives it nothing',
    value: (names) => ({ ...fromExchange(names), 'src-exchange-key': '', 'dest-queue': names.inbox }),
    exchangeType: 'direct',
    keys: ['private', ''],
    expected: [],
  },
  {
    name: 'without a source key, a fanout exchange gives it everything',
    value: (names) => ({ ...fromExchange(names), 'dest-queue': names.inbox }),
    exchangeType: 'fanout',
    keys: ['a', ''],
    expected: [' inbox a', ' inbox '],
  },
  {
    name: 'without a target, a message keeps its exchange and key',
    value: everything,
    keys: ['a', 'b'],
    expected: ['x a a', 'x b b'],
  },
  {
    name: 'a target key alone replaces only the key',
    value: (names) => ({ ...everything(names), 'dest-exchange-key': 'other' }),
    keys: ['a'],
    expected: ['x other a'],
  },
  {
    name: 'the empty exchange is the default one',
    value: (names) => ({ ...everything(names), 'dest-exchange': '', 'dest-exchange-key': names.inbox }),
    keys: ['a'],
    expected: [' inbox a'],
  },
  {
    name: 'keys beside queues mean nothing',
    value: (names) => ({ ...fromQueue(names), 'src-exchange-key': 'k', 'dest-exchange-key': 'k' }),
    keys: ['a'],
    expected: [' inbox a'],
  },
  {
    name: 'of a list of URIs with parameters, one is down',
    value: (names) => ({
      ...fromQueue(names),
      'src-uri': ['amqp:///%2f?heartbeat=5'],
      'dest-uri': ['amqp://127.0.0.1:1', `${names.url}/%2F?heartbeat=5&connection_timeout=10000`],
    }),
    keys: ['a'],
    expected: [' inbox a'],
  },
  {
    name: 'the names before RabbitMQ 3.7',
    value: (names) => ({
      ...fromQueue(names),
      'prefetch-count': 1000,
      'delete-after': 'never',
      'add-forward-headers': false,
      'reconnect-delay': 5,
      'ack-mode': 'on-publish',
      'publish-properties': { delivery_mode: 2, app_id: 'shovel' },
    }),
    keys: ['a'],
    expected: [' inbox a'],
    properties: { deliveryMode: 2, appId: 'shovel' },
  },
  {
    name: "the management UI's form, with arguments for a queue that is missing",
    value: (names) => ({
      ...fromQueue(names),
      'src-protocol': 'amqp091',
      'dest-protocol': 'amqp091',
      'src-delete-after': 'never',
      'dest-add-forward-headers': true,
      'src-predeclared': false,
      'dest-predeclared': true,
      'src-queue-args': { 'x-queue-type': 'quorum' },
      'dest-queue-args': [],
      'src-consumer-args': {},
    }),
    keys: ['a'],
    expected: [' inbox a'],
    sourceType: 'quorum',
  },
  {
    name: 'a target of AMQP 1.0',
    value: ({ q, url, inbox }) => ({
      'src-uri': 'amqp://',
      'src-queue': q,
      'dest-protocol': 'amqp10',
      'dest-uri': `${url}?hostname=vhost:/&sasl=plain`,
      'dest-address': `/queues/${inbox}`,
    }),
    keys: ['a'],
    expected: [' inbox a'],
  },
  {
    name: 'the local protocol, as a user who may read the exchange',
    value: (names) => ({
      ...everything(names),
      'src-protocol': 'local',
      'src-uri': `amqp://${names.user}:a%20long%20secret@`,
      'dest-queue': names.inbox,
    }),
    keys: ['a'],
    expected: [' inbox a'],
  },
];

export const shovelFile = (name: string, value: unknown, vhost = '/') => ({
  parameters: [{ component: 'shovel', vhost, name, value }],
});

export async function newUser(broker, patterns: object) {
  const user = fresh('user');
  await apiOf(broker).put(`users/${user}`, { password: 'a long secret', tags: '' });
  await apiOf(broker).put(`permissions/%2F/${user}`, {
    configure: '.*',
    write: '.*',
    read: '.*',
    ...patterns,
  });
  return user;
}

/** Imports the case into `here`, publishes there, and resolves with what reaches `far`. */
export async function runShovel(here, far, each: ShovelCase) {
  const [api, name, user] = [apiOf(here), fresh('shovel'), await newUser(here, {})];
  const names = { x: fresh('x'), q: fresh('q'), inbox: fresh('inbox'), url: far.amqpUrl, user };
  const [channel, inbox] = [await channelTo(here.amqpUrl), await reader(far, names.inbox)];
  for (const side of [channel, inbox.channel])
    await side.assertExchange(names.x, each.exchangeType ?? 'topic');
  await inbox.channel.bindQueue(names.inbox, names.x, '#');
  const value = each.value(names);
  expect((await api.post('definitions', shovelFile(name, value))).left_out ?? []).toEqual([]);
  onTestFinished(async () => {
    for (const path of ['bridges', 'parameters/shovel']) await api.call('DELETE', `${path}/%2F/${name}`);
  });
  const sourceQueue = async () => {
    const bound = (await api.get('bindings')).find(({ source }) => source === names.x)?.destination;
    const row = (await api.call('GET', `queues/%2F/${encodeURIComponent(bound ?? names.q)}`)).body;
    return row;
  };
  await expect.poll(sourceQueue).toMatchObject({ type: each.sourceType ?? 'classic' });

  for (const key of each.keys) {
    const [exchange, routingKey] = 'src-queue' in value ? ['', names.q] : [names.x, key];
    channel.publish(exchange, routingKey, Buffer.from(key));
  }
  // This one goes straight into the shovel's queue, so whatever else it carries has come before it.
  channel.sendToQueue((await sourceQueue()).name, Buffer.from('the end'));
  const seen = () =>
    inbox.got.map(({ fields, content }) =>
      `${fields.exchange} ${fields.routingKey} ${content}`.replace(/-\d+/g, ''),
    );
  // A shovel without a target sends the last one to a queue that isn't there.
  const hasTarget = 'dest-queue' in value;
  await expect
    .poll(() => (hasTarget ? seen().includes(' inbox the end') : seen().length >= each.expected.length))
    .toBe(true);
  return { carried: seen().filter((line) => !line.endsWith('the end')), properties: inbox.got[0].properties };
}

export const expectedOf = ({ expected, properties = {} }: ShovelCase) => ({ carried: expected, properties });
