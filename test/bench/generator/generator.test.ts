import { once } from 'node:events';
import { createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { connect091 } from '../../../bench/load/index.ts';
import { CLEAN, generatorRig } from './rig.ts';

const { url, prepared } = await generatorRig();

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
