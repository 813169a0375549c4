import { once } from 'node:events';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setImmediate as turn } from 'node:timers/promises';
import rhea from 'rhea';
import { expect, test } from 'vitest';
import { close, HEADER, handshake, RawClient } from '../amqp091/raw-client.ts';
import { startScriptedBroker } from '../amqp091/scripted-broker.ts';

test.each(['GET / HTTP/1.1\r\n\r\n', 'AMQP\0\0\x09\x02', '?'])(
  'the header %j is answered with ours',
  async (text) => {
    const { port } = await startScriptedBroker();
    const socket = connect(port, '127.0.0.1');
    socket.write(text, 'latin1');
    expect(await buffer(socket)).toEqual(HEADER);
  },
);

test('a handshake may come a byte at a time', async () => {
  const client = new RawClient((await startScriptedBroker()).port);
  await once(client.socket, 'connect');
  for (const byte of handshake()) {
    client.send(Buffer.from([byte]));
    await turn();
  }
  await expect
    .poll(() => client.frames.map(({ name }) => name))
    .toEqual(['connection.start', 'connection.tune', 'connection.open-ok']);
});

test('AMQP 1.0 is served on the same port', async () => {
  const { port } = await startScriptedBroker();
  const login = { username: 'guest', password: 'guest' };
  const connection = rhea.create_container().connect({ host: '127.0.0.1', port, reconnect: false, ...login });
  await once(connection, 'connection_open');
  expect(connection.is_open()).toBe(true);
  connection.close();
  await once(connection, 'connection_close');
});

test('a socket that sends no header is closed in time', async () => {
  const { port, clock } = await startScriptedBroker();
  const client = new RawClient(port);
  await expect.poll(() => clock.timers.size).toBe(1);
  clock.advance(10_000);
  await client.expect('FIN');
});

test('a client over the connection limit is told so, and gets in when another has left', async () => {
  const { port, clock } = await startScriptedBroker({}, 1);
  const first = await RawClient.open(port);
  const second = new RawClient(port).send(handshake());
  await second.expect('connection.start', 'connection.tune');
  expect(await second.closed('connection')).toBe('530 NOT_ALLOWED - the connection limit (1) is reached');
  await Promise.all([first.sendAndLeave(close(0)), second.sendAndLeave()]);
  await expect.poll(() => clock.timers.size).toBe(0);
  await RawClient.open(port);
});

test('at the limit, a socket that has not logged in gives up its place, and a client does not', async () => {
  const { port, clock } = await startScriptedBroker({}, 3);
  const client = await RawClient.open(port);
  const slow = new RawClient(port).send(HEADER);
  await slow.expect('connection.start');
  const silent = new RawClient(port);
  await expect.poll(() => clock.timers.size).toBe(2);
  clock.advance(1000);
  for (const dropped of [slow, silent]) {
    await RawClient.open(port);
    await dropped.expect('FIN');
  }
  await client.sync();
});
