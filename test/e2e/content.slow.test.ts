import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bodiesIn, declared, publishAll, subscribe } from '../features/content-topics/clients.ts';
import { channelTo } from '../support/clients.ts';
import { launch, oigy, ROOT, startCluster } from '../support/program.ts';
import { watchLoading } from './loading.ts';

test('the example routes alerts to three brokers, and a late subscriber gets the current ones', async () => {
  const { brokers } = await startCluster({ names: ['a', 'b', 'c'] });
  const example = join(ROOT, 'examples/alerts/alerts.js');
  const { status, stdout, stderr } = await launch([
    process.execPath,
    example,
    ...brokers.map((each) => each.amqpUrl),
  ]).ended;
  expect([status, stderr]).toEqual([0, '']);
  const got = (who) => stdout.split('\n').flatMap((line) => line.split(`${who} got: `).slice(1));
  const grave = ['Fire on the north slope', 'Leave the harbour now', 'The fire has reached the road'];
  expect(got('rescue')).toEqual(grave);
  expect(got('harbour')).toEqual(['The river is rising', 'Leave the harbour now']);
  expect(got('shelter')).toEqual(grave);
});

test('oigy bench xpath checks what each of its 100 expressions selects', async () => {
  const { status, stdout } = await oigy(['bench', 'xpath', '--runs', '1', '--duration', '100ms']).ended;
  expect(status).toBe(0);
  expect(stdout).toMatch(/\| 100 +\| +[1-9]/);
});

/** A text that only that part's code has. */
const MARKS = {
  content: 'steps on this body',
  xpath: 'XPath 1.0 has no function',
  jsonpath: 'expected an I-Regexp',
  retention: 'cannot replay',
};

test('each part is loaded when it is first used, and publishes wait for that in order', async () => {
  const newCode = watchLoading();
  const loaded = () => {
    const code = newCode();
    return Object.keys(MARKS).filter((part) => code.includes(MARKS[part]));
  };
  const [broker] = (await startCluster({ names: ['a'] })).brokers;
  let channel = await channelTo(broker.amqpUrl);
  const plain = await declared(channel, 'topic');
  await subscribe(channel, plain, { key: '#' });
  await publishAll(channel, plain, ['<a/>']);
  expect(await broker.get('/api/topics')).toEqual([]);
  expect(loaded()).toEqual([]);

  const exchange = await declared(channel, 'x-content');
  const queue = await subscribe(channel, exchange, { 'x-xpath': '/n[. mod 2 = 0]' });
  expect(loaded()).toEqual(['content', 'xpath']);
  await subscribe(channel, await declared(channel, 'x-content'), { 'x-jsonpath': '$.a' });
  expect(loaded()).toEqual(['jsonpath']);

  await broker.kill();
  await broker.start();
  channel = await channelTo(broker.amqpUrl);
  const bodies = Array.from({ length: 100 }, (_, at) => `<n>${at}</n>`);
  await publishAll(channel, exchange, bodies);
  expect(await bodiesIn(channel, queue)).toEqual(bodies.filter((_, at) => at % 2 === 0));
  expect(loaded()).toEqual(['content', 'xpath']);

  await subscribe(channel, await declared(channel, 'fanout', { 'x-retain': 1 }), { 'x-replay': true });
  expect(loaded()).toEqual(['retention']);
});
