import rhea from 'rhea';
import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers } from '../../support/brokers.ts';
import { connectRhea, openSender } from '../../broker/protocols/amqp10/clients.ts';
import { apiOf } from '../../support/api.ts';
import { channelTo, freshName, nextIn, outcome } from '../../support/clients.ts';
import { bodiesIn, confirmOf, declared, publishAll, subscribe } from './clients.ts';

let a, b, c;
beforeAll(async () => {
  [a, b, c] = await startTestBrokers(3);
});

const alert = (severity, area = 'north') =>
  `<alert xmlns="urn:cap"><severity>${severity}</severity><area>${area}</area></alert>`;
const xpath = (expression) => ({ 'x-xpath': expression, 'x-namespaces': { c: 'urn:cap' } });
const topicsOf = async (exchange) =>
  (await apiOf(c).get('topics')).filter((topic) => topic.exchange === exchange);

test('routes by XPath, JSONPath and selector, and to a queue once', async () => {
  const [publisher, subscriber] = [await channelTo(a.amqpUrl), await channelTo(b.amqpUrl)];
  const exchange = await declared(subscriber, 'x-content');
  const queues = [
    await subscribe(subscriber, exchange, xpath('//c:severity = "high"'), xpath('/*[c:area = "south"]')),
    await subscribe(subscriber, exchange, { 'x-jsonpath': '$.levels[?@ > 3]' }),
    await subscribe(subscriber, exchange, { 'x-selector': "unit LIKE 'fire%' AND size > 2" }),
  ];
  const bodies = [
    alert('high', 'south'),
    alert('low'),
    alert('low', 'south'),
    '{"levels":[4]}',
    '{"levels":[1]}',
  ];
  await publishAll(publisher, exchange, bodies);
  await publishAll(publisher, exchange, ['big'], { headers: { unit: 'fire 1', size: 3 } });
  await publishAll(publisher, exchange, ['small'], { headers: { unit: 'fire 1', size: 1 } });
  expect(await Promise.all(queues.map((queue) => bodiesIn(subscriber, queue)))).toEqual([
    [bodies[0], bodies[2]],
    [bodies[3]],
    ['big'],
  ]);
});

test('reads the bodies and properties of AMQP 1.0', async () => {
  const channel = await channelTo(b.amqpUrl);
  const exchange = await declared(channel, 'x-content');
  await subscribe(channel, exchange, xpath('/c:alert[c:area = "Zürich"]'), { 'x-selector': 'size = 3' });
  const sender = await openSender(await connectRhea(a), `/exchanges/${exchange}`);
  const text = alert('high', 'Zürich');
  const halves = [text.slice(0, 20), text.slice(20)].map((half) => Buffer.from(half));
  const messages = [
    { body: text },
    { body: Buffer.from(text) },
    { body: rhea.message.data_sections(halves) },
    { body: 7, application_properties: { size: 3 } },
    { body: 7 },
    { body: alert('high') },
  ];
  expect(await Promise.all(messages.map(sender.post))).toEqual([
    ...Array(4).fill('accepted'),
    'released',
    'released',
  ]);
});

test.each([
  [xpath('/c:alert['), 'x-xpath: expected an expression but found the end at position 10'],
  [{ 'x-xpath': '/c:alert' }, 'x-xpath: no namespace is given for the prefix "c" at position 2'],
  [{ 'x-jsonpath': '$[?length(@)]' }, 'x-jsonpath: result of length() must be compared at position 4'],
  [{ 'x-jsonpath': '$[?@ > 0.5 && length(@)]' }, 'must be compared at position 15'],
  [{ 'x-selector': 'a = #' }, 'x-selector: unexpected "#" at position 5'],
  [{ 'x-xpath': 1 }, 'x-xpath: expected a string, got byte'],
  [
    { 'x-xpath': '/', 'x-namespaces': 'c' },
    'x-namespaces: expected a table of prefixes and URIs, got longstr',
  ],
  [{ 'x-xpath': '/', 'x-replay': 'yes' }, 'x-replay: expected a boolean, got longstr'],
  [{}, 'give exactly one of x-xpath, x-jsonpath and x-selector'],
  [{ 'x-xpath': '/', 'x-jsonpath': '$' }, 'give exactly one of x-xpath, x-jsonpath and x-selector'],
])('refuses to bind %j', async (args, problem) => {
  const refusal = await outcome(a.amqpUrl, async (channel) =>
    subscribe(channel, await declared(channel, 'x-content'), args),
  );
  expect(refusal).toMatch(/^406 PRECONDITION_FAILED - invalid /);
  expect(refusal).toContain(problem);
});

test('a body that doesn’t parse is returned or goes to the alternate exchange, and is counted', async () => {
  const [first, second] = [await channelTo(a.amqpUrl), await channelTo(b.amqpUrl)];
  const alternate = await declared(first, 'fanout');
  const exchange = await declared(first, 'x-content', { 'alternate-exchange': alternate });
  const queue = await subscribe(first, exchange, xpath('/c:alert'));
  const returned = [];
  first.on('return', ({ content }) => returned.push(content.toString()));
  await publishAll(first, exchange, ['<alert>', alert('low')], { mandatory: true });
  const rest = await subscribe(first, alternate, {});
  await publishAll(second, exchange, ['<alert>', alert('low')], { mandatory: true });
  expect(returned).toEqual(['<alert>']);
  expect(await bodiesIn(first, rest)).toEqual(['<alert>']);
  expect(await topicsOf(exchange)).toEqual([
    {
      vhost: '/',
      exchange,
      name: '',
      destination: queue,
      destination_type: 'queue',
      language: 'xpath',
      expression: '/c:alert',
      namespaces: { c: 'urn:cap' },
      replay: false,
      matched: 2,
      over_budget: 0,
      unparsable: 2,
      unparsable_reason: "<alert> isn't closed at character 8",
    },
  ]);
});

test('costly expressions are counted and their publisher is told, and the others get their messages in order', async () => {
  const channel = await channelTo(a.amqpUrl);
  const exchange = await declared(channel, 'x-content');
  const costly = [1, 2, 3, 4, 5].map((count) => xpath(`//*[count(//*[count(//*) > ${count}]) > 0]`));
  const starved = await subscribe(channel, exchange, ...costly);
  const queue = await subscribe(channel, exchange, xpath('/r'));
  const bodies = Array.from({ length: 6 }, (_, at) => `<r n="${at}">${'<a/>'.repeat(at % 2 ? 200 : 0)}</r>`);
  const confirms = await Promise.all(bodies.map((body) => confirmOf(channel, exchange, body)));
  expect(confirms).toEqual(['ack', 'nack', 'ack', 'nack', 'ack', 'nack']);
  const sender = await openSender(await connectRhea(b), `/exchanges/${exchange}`);
  expect(await sender.post({ body: rhea.message.data_section(Buffer.from(bodies[1])) })).toBe('rejected');
  expect(await bodiesIn(channel, queue)).toEqual([...bodies, bodies[1]]);
  const counts = (await topicsOf(exchange)).map((topic) => [
    topic.destination,
    topic.matched,
    topic.over_budget,
  ]);
  expect(counts.sort((x, y) => x[1] - y[1])).toEqual([...Array(5).fill([starved, 0, 4]), [queue, 7, 0]]);
});

test('JSONPath compares long integers exactly, and takes fractions below one', async () => {
  const channel = await channelTo(a.amqpUrl);
  const exchange = await declared(channel, 'x-content');
  const ids = [
    '9007199254740992',
    '9007199254740993',
    '-9007199254740993',
    '"9007199254740993"',
    '1e21',
    '0.25',
  ];
  const bodies = ids.map((id) => `{"note": "\\"12345678901234567", "of": [{"id": ${id}}]}`);
  const wanted = {
    '== 9007199254740993': [1],
    '> 9007199254740992': [1, 4],
    '< -9007199254740992': [2],
    '== 1000000000000000000000': [4],
    "== '9007199254740993'": [3],
    '> 0.0 && @.id < 0.5': [5],
    '==0.025e1': [5],
  };
  const queues = [];
  for (const test of Object.keys(wanted))
    queues.push(await subscribe(channel, exchange, { 'x-jsonpath': `$.of[?@.id ${test}]` }));
  await publishAll(channel, exchange, bodies);
  expect(await Promise.all(queues.map((queue) => bodiesIn(channel, queue)))).toEqual(
    Object.values(wanted).map((places) => places.map((at) => bodies[at])),
  );
});

test('dead letters keep their order through a content exchange that makes them wait', async () => {
  const channel = await channelTo(a.amqpUrl);
  const exchange = await declared(channel, 'x-content');
  const queue = await subscribe(channel, exchange, xpath('/r'));
  const dying = freshName();
  await channel.assertQueue(dying, { deadLetterExchange: exchange, messageTtl: 0 });
  const bodies = Array.from(
    { length: 30 },
    (_, at) => `<r n="${at}">${'x'.repeat(at % 3 ? 0 : 150_000)}</r>`,
  );
  for (const body of bodies) channel.sendToQueue(dying, Buffer.from(body));
  await expect.poll(() => channel.count(queue)).toBe(30);
  expect((await bodiesIn(channel, queue)).map((body) => body.slice(0, 9))).toEqual(
    bodies.map((body) => body.slice(0, 9)),
  );
});

test('a topic is announced once when it is made, and once when it goes with its queue', async () => {
  const [listener, binder] = [await channelTo(c.amqpUrl), await channelTo(b.amqpUrl)];
  const exchange = await declared(await channelTo(a.amqpUrl), 'x-content');
  // The events are themselves routed by content, since other tests' topics come and go too.
  const sorter = await declared(listener, 'x-content');
  const events = await subscribe(listener, sorter, { 'x-jsonpath': `$[?$.exchange == "${exchange}"]` });
  await listener.bindExchange(sorter, 'oigy.events', 'topic.*');
  const queue = await subscribe(binder, exchange);
  for (let times = 0; times < 2; times++)
    await binder.bindQueue(queue, exchange, 'floods', { 'x-xpath': '//flood' });
  const created = await nextIn(listener, events);
  expect(created.fields.routingKey).toBe('topic.created');
  expect(JSON.parse(created.content)).toMatchObject({
    name: 'floods',
    destination: queue,
    expression: '//flood',
  });
  await binder.deleteQueue(queue);
  expect((await nextIn(listener, events)).fields.routingKey).toBe('topic.deleted');
  expect(await listener.count(events)).toBe(0);
  expect(await topicsOf(exchange)).toEqual([]);
});

test('topics and retention can come from a definitions file', async () => {
  const [exchange, queue] = [freshName(), freshName()];
  const common = { vhost: '/', durable: true, auto_delete: false };
  const ends = { vhost: '/', source: exchange, destination: queue, destination_type: 'queue' };
  const response = await apiOf(b).call('POST', 'definitions', {
    exchanges: [{ ...common, name: exchange, type: 'x-content', arguments: { 'x-retain': 1 } }],
    queues: [{ ...common, name: queue, arguments: {} }],
    bindings: [{ ...ends, routing_key: 'all', arguments: { ...xpath('/c:alert'), 'x-replay': true } }],
  });
  expect(response.status).toBeLessThan(300);
  const channel = await channelTo(a.amqpUrl);
  await publishAll(channel, exchange, ['<other/>', alert('low')]);
  expect(await bodiesIn(channel, queue)).toEqual([alert('low')]);
  expect(await topicsOf(exchange)).toMatchObject([{ name: 'all', replay: true, matched: 1 }]);
  expect(JSON.stringify(await apiOf(c).get('definitions'))).not.toContain('amq.retained');
});
