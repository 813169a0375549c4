import { once } from 'node:events';
import { createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { amqp10 } from '../../bench/generator/amqp10.ts';
import { amqp091 } from '../../bench/generator/amqp091.ts';
import { LocalGenerator } from '../../bench/generator/generator.ts';
import { connect091 } from '../../bench/load/connections.ts';
import { readScenario } from '../../bench/scenario/read.ts';
import { declare, routeOf } from '../../bench/targets/declare.ts';
import { realClock } from '../../runtime/index.ts';
import { startTestBrokers } from '../support/brokers.ts';

let url;
let made = 0;
beforeAll(async () => {
  url = (await startTestBrokers(1))[0].amqpUrl;
});

/** Its backlog is a fixed number of messages, however slow the machine is. */
async function prepared(lines, at = url) {
  const [flow] = readScenario('test', `[[flow]]\n${lines.split('; ').join('\n')}`).variants[0].flows;
  const route = await declare(url, flow, routeOf(flow, `flow-${made++}`), {});
  const generator = new LocalGenerator(realClock, { '0-9-1': amqp091, '1.0': amqp10 });
  onTestFinished(() => generator.close().then(() => {}));
  const idle = { idleConnections: 0, churnPerSecond: 0 };
  await generator.prepare({
    flows: [{ flow, route }],
    urls: new Map([['a', at]]),
    warmUpMs: 0,
    durationMs: 1e6,
    ...idle,
  });
  await generator.start(realClock.now());
  return { generator, counts: async () => (await generator.counts()).get('messages') };
}

const CLEAN = { lost: 0, duplicates: 0, reordered: 0, corrupt: 0, unanswered: 0 };

test.each(
  ['0-9-1', '1.0'].flatMap((protocol) => [
    [protocol, 'backlog = 3000; prefetch = 100', 3000],
    [protocol, 'backlog = 3000; prefetch = 100; ack = "batch"; size = 12', 3000],
    [protocol, 'backlog = 6000; ack = "auto"; confirm = false; persistent = false', 6000],
    [protocol, 'backlog = 3; size = "1.5MB"', 3],
    [protocol, 'backlog = 100; routing = "fanout"; queues = 12', 1200],
  ]),
)('in AMQP %s, with %s, every message is accounted for', async (protocol, lines, total) => {
  const { generator, counts } = await prepared(`protocol = "${protocol}"; rate = 0; ${lines}`);
  await generator.end();
  await expect.poll(counts).toMatchObject({ ...CLEAN, sent: total, confirmed: total, delivered: total });
});

test.each(['queues = 120', 'routing = "topic"; queues = 3; bindings = 30'])(
  "with %s, a flood arrives whole and in each queue's order",
  async (lines) => {
    const { generator, counts } = await prepared(`rate = "max"; in-flight = 50; to = ["a"]; ${lines}`);
    await expect.poll(async () => (await counts()).delivered).toBeGreaterThan(500);
    await generator.end();
    const { sent } = await counts();
    await expect.poll(counts).toMatchObject({ ...CLEAN, delivered: sent });
  },
);

test('a consumer leaves the backlog standing until the end', async () => {
  const { generator, counts } = await prepared('rate = 500; backlog = 300; prefetch = 10');
  await expect.poll(async () => (await counts()).delivered).toBeGreaterThan(40);
  const { sent, delivered } = await counts();
  expect(sent - delivered).toBeGreaterThanOrEqual(290);
  await generator.end();
  await expect.poll(counts).toMatchObject(CLEAN);
});

test.each(['0-9-1', '1.0'])('in AMQP %s, a refused message is not a lost one', async (protocol) => {
  const limit = 'queue-arguments = { x-max-length = 4, x-overflow = "reject-publish" }';
  const { generator, counts } = await prepared(
    `protocol = "${protocol}"; rate = 0; backlog = 10; in-flight = 1; ${limit}`,
  );
  await generator.end();
  await expect.poll(counts).toMatchObject({ ...CLEAN, confirmed: 4, refused: 6, delivered: 4 });
});

test.each([
  ['0-9-1', /publisher of messages on broker a: 403/],
  ['1.0', /publisher of messages on broker a: the login was refused/],
])('in AMQP %s, a refused login is told', async (protocol, problem) => {
  await expect(prepared(`protocol = "${protocol}"`, url.replace(':guest@', ':wrong@'))).rejects.toThrow(
    problem,
  );
});

async function portOf(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

test.each([
  ['localhost', ['localhost']],
  ['127.0.0.1', []],
])('over TLS to %s, the server is asked for the names %j', async (host, expected) => {
  const names = [];
  const SNICallback = (name, done) => {
    names.push(name);
    done(new Error('there is no certificate'));
  };
  const port = await portOf(createTlsServer({ SNICallback }));
  await expect(prepared('rate = 0', `amqps://${host}:${port}`)).rejects.toThrow('publisher of messages');
  expect(names).toEqual(expected);
});

test('a server that says nothing is given up on', async () => {
  const port = await portOf(createServer((socket) => socket.on('error', () => {}).resume()));
  await expect(connect091(`amqp://127.0.0.1:${port}`, 20)).rejects.toThrow('ETIMEDOUT');
}, 5000);
