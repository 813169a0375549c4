/**
 * A user with permissions on `mine.` and server-named queues alone tries every route to what is called `secret`. It
 * gets the same refusal as for `absent`, which doesn't exist, and changes nothing. The secrets and the accounts are
 * made on broker a, and the user comes through each of the others.
 */
import { once } from 'node:events';
import amqp from 'amqplib';
import rhea from 'rhea';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import {
  connectRhea,
  openReceiver,
  openSender,
  refusalOf,
  startRhea,
} from '../../protocols/amqp10/clients.ts';
import { encode, RawClient, SASL_HEADER } from '../../protocols/amqp10/raw-client.ts';
import { apiOf } from '../../../support/api.ts';
import { channelTo, nextIn, outcome } from '../../../support/clients.ts';

const OWN = '^(mine\\.|amq\\.gen-)';
const DIRECT = 'amq.rabbitmq.reply-to';
const PASSWORD = 'a password';
let brokers: TestBroker[];
let administer;
let before;

const urlOf = (at, user = 'eve', vhost = '%2F') =>
  `amqp://${user}:${encodeURIComponent(PASSWORD)}@127.0.0.1:${at.amqpPort}/${vhost}`;

async function state() {
  const paths = [
    'queues/%2F/secret',
    'queues/secret',
    'exchanges',
    'bindings',
    'policies',
    'permissions',
    'users',
  ];
  // The counts are compared. Their rates, in `…_details`, fall as time passes.
  const withoutRates = (key, value) => (key.endsWith('_details') && 'rate' in value ? undefined : value);
  const read = async (path) => JSON.parse(JSON.stringify(await administer.get(path)), withoutRates);
  const rows = await Promise.all(paths.map(read));
  const missing = await administer.call('GET', 'queues/%2F/absent');
  const others = (each) => !/mine\.|amq\.gen-/.test(JSON.stringify([each.name, each.destination]));
  const facts = ({ node: _node, members: _members, online: _online, state: _state, ...rest }) => rest;
  return [missing.status, ...rows.flat().filter(others).map(facts)];
}

/** Returns the answer for `secret`, having checked that it doesn't tell what exists. */
async function alike(attempt: (name: string) => Promise<unknown>) {
  const answers = [JSON.stringify(await attempt('secret')), JSON.stringify(await attempt('absent'))];
  expect(answers[1].replaceAll('absent', 'secret')).toBe(answers[0]);
  return answers[0];
}

beforeAll(async () => {
  brokers = await startTestBrokers(3, { user: 'admin', password: PASSWORD });
  administer = apiOf(brokers[0], `admin:${PASSWORD}`);
  await administer.call('PUT', 'vhosts/secret');
  await administer.call('PUT', 'users/eve', { password: PASSWORD });
  await administer.call('PUT', 'permissions/%2F/eve', { configure: OWN, write: OWN, read: OWN });
  await administer.call('PUT', 'policies/%2F/secret', {
    pattern: '^secret$',
    definition: { 'max-length': 9 },
  });
  for (const vhost of ['%2F', 'secret']) {
    const connection = await amqp.connect(urlOf(brokers[0], 'admin', vhost));
    const channel = await connection.createConfirmChannel();
    for (const name of ['secret', 'mine.own']) {
      await channel.assertExchange(name, 'fanout');
      await channel.assertQueue(name);
      await channel.bindQueue(name, name, '');
    }
    channel.publish('secret', '', Buffer.from('content'));
    await channel.waitForConfirms();
    await connection.close();
  }
  before = await state();
});

async function expectNoChange() {
  expect(await state()).toEqual(before);
}

afterEach(expectNoChange);

/** rhea can't attach two links of one name, so this is the raw client. */
async function manage(broker) {
  const client = new RawClient(broker.amqpPort);
  client
    .write(SASL_HEADER)
    .send('sasl_init', { mechanism: 'PLAIN', initial_response: Buffer.from(`\0eve\0${PASSWORD}`) });
  await client.next('sasl_outcome');
  await client.begin();
  const pair = { name: 'pair', snd_settle_mode: 1, properties: { paired: true } };
  await client.sender(0, '/management', pair);
  await client.receiver(1, '/management', 100, pair);
  return async (subject, to, body = null) => {
    client.transfer(0, encode(body, { message_id: 'id', subject, to, reply_to: '$me' }), { settled: true });
    const reply = rhea.message.decode((await client.next('transfer')).payload);
    return [reply.subject, reply.body];
  };
}

describe.each([1, 2])('through broker %i', (index) => {
  const connect10 = () => connectRhea(brokers[index], { username: 'eve', password: PASSWORD });

  test('AMQP 0-9-1', async () => {
    const acts = [
      (c, name) => c.assertQueue(name),
      (c, name) => c.checkQueue(name),
      (c, name) => c.deleteQueue(name),
      (c, name) => c.purgeQueue(name),
      (c, name) => c.get(name),
      (c, name) => c.consume(name, () => {}),
      (c, name) => c.assertExchange(name, 'direct'),
      (c, name) => c.checkExchange(name),
      (c, name) => c.deleteExchange(name),
      (c, name) => c.send(name, ''),
      (c, name) => c.send('', name, { mandatory: true }),
      (c, name) => c.bindQueue('mine.own', name, ''),
      (c, name) => c.bindQueue(name, 'mine.own', ''),
      (c, name) => c.unbindQueue(name, name, ''),
      (c, name) => c.bindExchange('mine.own', name, ''),
      (c, name) => c.bindExchange(name, 'mine.own', ''),
      (c, name) => c.assertExchange('mine.new', 'direct', { alternateExchange: name }),
      (c, name) => c.assertQueue('mine.new', { deadLetterExchange: name }),
      (c, name) => c.assertQueue('mine.new', { deadLetterExchange: '', deadLetterRoutingKey: name }),
      (c) => c.bindQueue('mine.own', 'oigy.events', '#'),
      (c) => c.bindExchange('mine.own', 'oigy.events', '#'),
      (c) => c.send('oigy.events', 'recovery.completed'),
    ];
    const refusals = acts.map((act) => alike((name) => outcome(urlOf(brokers[index]), (c) => act(c, name))));
    for (const refusal of await Promise.all(refusals)) expect(refusal).toMatch(/^"403 ACCESS_REFUSED/);
  });

  test("keys, copies and deaths stay within the user's own exchanges", async () => {
    const channel = await channelTo(urlOf(brokers[index]));
    await channel.assertExchange('mine.in', 'direct');
    const options = { messageTtl: 0, deadLetterExchange: 'mine.own', deadLetterRoutingKey: 'secret' };
    await channel.assertQueue('mine.dying', options);
    await channel.bindQueue('mine.dying', 'mine.in', 'secret');
    await channel.send('mine.in', 'secret', { CC: ['secret'], BCC: ['secret'] });
    const message = await nextIn(channel, 'mine.own');
    channel.ack(message);
    expect(message.fields.routingKey).toBe('secret');
  });

  test("direct reply-to opens no way to a queue, or to another's replies", async () => {
    const url = urlOf(brokers[index]);
    const victim = await channelTo(urlOf(brokers[0], 'admin'));
    await victim.consume(DIRECT, () => {}, { noAck: true });
    await victim.send('mine.own', '', { replyTo: DIRECT });
    const channel = await channelTo(url);
    const request = await nextIn(channel, 'mine.own');
    channel.ack(request);
    const address = request.properties.replyTo;
    const acts = [
      (c) => c.send('', address),
      (c) => c.consume(address, () => {}),
      (c) => c.get(address),
      (c) => c.deleteQueue(address),
    ];
    for (const act of acts) expect(await outcome(url, act)).toMatch(/^403/);
    expect(await alike((name) => outcome(url, (c) => c.assertQueue(`${DIRECT}.${name}`)))).toMatch(/^"404/);
    expect(await outcome(urlOf(brokers[index], 'admin', 'secret'), (c) => c.checkQueue(address))).toMatch(
      /^404/,
    );
  });

  test('AMQP 1.0 links', async () => {
    const connection = await connect10();
    const relay = await openSender(connection, { target: {} });
    for (const form of [
      '/queues/NAME',
      '/exchanges/NAME',
      '/exchanges/NAME/key',
      'NAME',
      '/exchanges/oigy.events/%23',
    ]) {
      const at = (name) => form.replace('NAME', name);
      const filter = rhea.filter.selector('true');
      const links = [
        (name) => connection.open_sender(at(name)),
        (name) => connection.open_receiver(at(name)),
        (name) => connection.open_receiver({ source: { address: at(name), filter } }),
      ];
      for (const open of links) {
        const refusal = await alike((name) =>
          refusalOf(open(name)).then((e) => [e.condition, e.description]),
        );
        expect(refusal).toContain('amqp:unauthorized-access');
      }
      expect(await alike((name) => relay.post({ to: at(name), body: 'm' }))).toBe('"rejected"');
    }
  });

  test('AMQP 1.0 /management', async () => {
    const request = await manage(brokers[index]);
    const requests = (name) => [
      ['GET', `/queues/${name}`],
      ['PUT', `/queues/${name}`, {}],
      ['DELETE', `/queues/${name}`],
      ['DELETE', `/queues/${name}/messages`],
      ['PUT', `/exchanges/${name}`, {}],
      ['DELETE', `/exchanges/${name}`],
      ['PUT', '/queues/mine.new', { arguments: { 'x-dead-letter-exchange': name } }],
      ['PUT', '/exchanges/mine.new', { arguments: { 'alternate-exchange': name } }],
      ['POST', '/bindings', { source: name, destination_queue: 'mine.own' }],
      ['POST', '/bindings', { source: 'mine.own', destination_exchange: name }],
      ['GET', `/bindings?src=${name}&dstq=${name}&key=`],
      ['DELETE', `/bindings/src=${name};dstq=${name};key=;args=`],
    ];
    for (const at of requests('').keys())
      expect(await alike((name) => request(...requests(name)[at]))).toMatch(/^\["403"/);
    expect((await request('GET', '/queues/mine.own'))[0]).toBe('200');
  });

  test('vhosts', async () => {
    const refusal = await alike(async (name) => {
      const connection = startRhea(brokers[index], {
        username: 'eve',
        password: PASSWORD,
        hostname: `vhost:${name}`,
      });
      await once(connection, 'connection_error');
      return [connection.error.condition, connection.error.description];
    });
    expect(refusal).toContain('amqp:not-allowed');
    expect(await alike((name) => amqp.connect(urlOf(brokers[index], 'eve', name)).catch(String))).toMatch(
      /Close|530/,
    );
  });

  test('HTTP', async () => {
    const api = apiOf(brokers[index], `eve:${PASSWORD}`);
    const call = async (method, path) => {
      const body = {
        pattern: '',
        definition: { expires: 1 },
        password: 'p',
        configure: '.*',
        write: '.*',
        read: '.*',
      };
      const response = await api.call(method, path, method === 'GET' ? undefined : body);
      return [response.status, response.body];
    };
    const routes = `GET queues/%2F/N, GET queues/N, GET exchanges/%2F/N, GET exchanges/N/mine.own, GET bindings/N,
      GET vhosts/N, POST bindings/%2F/e/N/q/mine.own, POST bindings/%2F/e/mine.own/q/N, POST bindings/%2F/e/mine.own/e/N,
      POST bindings/N/e/mine.own/q/mine.own, DELETE bindings/%2F/e/N/q/N/~, GET policies, GET policies/N,
      GET policies/%2F/N, PUT policies/%2F/N, DELETE policies/%2F/N, PUT vhosts/N, DELETE vhosts/N, GET users, PUT users/eve,
      GET permissions, PUT permissions/N/eve, GET vhosts/N/permissions, GET nodes, GET recoveries, PUT drain`;
    for (const [method, path] of routes.split(/,\s+/).map((route) => route.split(' ')))
      expect([path, await alike((name) => call(method, path.replaceAll('N', name)))]).toEqual([
        path,
        expect.stringMatching(/^\[40[34],/),
      ]);
    for (const path of [
      'queues',
      'exchanges',
      'bindings',
      'vhosts',
      'queues/%2F/secret/bindings',
      'bindings/%2F/e/secret/q/secret',
    ]) {
      const [status, rows] = await call('GET', path);
      expect([
        status,
        JSON.stringify(rows, (key, value) => (/routing.key|properties_key/.test(key) ? undefined : value)),
      ]).toEqual([200, expect.not.stringMatching(/secret|oigy\.events/)]);
    }
  });
});

test('a 1.0 responder needs only the default exchange, and a receiver ends with its permission', async () => {
  await administer.call('PUT', 'users/bob', { password: PASSWORD });
  const permit = (read) =>
    administer.call('PUT', 'permissions/%2F/bob', { configure: '', write: '^amq\\.default$', read });
  await permit('^mine\\.own$');
  const connection = await connectRhea(brokers[2], { username: 'bob', password: PASSWORD });
  const admin = await channelTo(urlOf(brokers[1], 'admin'));
  const { queue } = await admin.assertQueue('', { exclusive: true });
  expect(await (await openSender(connection, `/queues/${queue}`)).post({ body: 'reply' })).toBe('accepted');
  const receiver = await openReceiver(connection, '/queues/mine.own');
  const [refusal] = await Promise.all([refusalOf(receiver), permit('')]);
  expect(refusal.condition).toBe('amqp:resource-deleted');
  await administer.call('DELETE', 'users/bob');
});
