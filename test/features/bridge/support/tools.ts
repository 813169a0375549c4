/** What the tests of bridges share. A broker is anything with `amqpUrl`, `amqpPort` and `httpUrl`. */
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { channelTo, freshName } from '../../../support/clients.ts';
import { apiOf } from '../../../support/api.ts';

export const PROTOCOLS = ['0-9-1', '1.0'];

export const fresh = (word: string) => freshName().replace('name', word);

/** It lasts as long as the test. */
export async function bridgeAt(broker, body: object) {
  const name = fresh('bridge');
  const path = `bridges/%2F/${name}`;
  await apiOf(broker).put(path, body);
  onTestFinished(() =>
    apiOf(broker)
      .call('DELETE', path)
      .catch(() => {}),
  );
  const row = () => apiOf(broker).get(path);
  return {
    name,
    path,
    row,
    refusedQueue: `oigy.bridge.${name}.refused`,
    running: () => expect.poll(row).toMatchObject({ state: 'running' }),
  };
}

/** Declares a queue and collects what comes into it. */
export async function reader(broker, queue: string, args = {}) {
  const channel = await channelTo(broker.amqpUrl);
  await channel.assertQueue(queue, { arguments: args });
  const got = [];
  await channel.consume(queue, (message) => got.push(message), { noAck: true });
  return { queue, channel, got, bodies: () => got.map(({ content }) => String(content)) };
}

/** Collects what a topic exchange routes with keys that match. */
export async function subscriber(broker, pattern: string, exchange = 'amq.topic') {
  const own = await reader(broker, fresh('subscriber'));
  await own.channel.bindQueue(own.queue, exchange, pattern);
  return own;
}

/** A proxy to a broker. With `budgetBytes`, each connection breaks once the broker has sent that much on it. */
export async function gateTo(broker) {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (near) => {
    if (!gate.isOpen) return near.destroy();
    const far = connect({ port: broker.amqpPort, host: '127.0.0.1', noDelay: true });
    let sentBytes = 0;
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
    near.on('close', () => far.end()).pipe(far);
    far.on('close', () => near.end());
    far.on('data', (chunk) => {
      if (near.writableEnded) return;
      near.write(chunk.subarray(0, Math.max(0, gate.budgetBytes - sentBytes)));
      sentBytes += chunk.length;
      if (sentBytes < gate.budgetBytes) return;
      gate.breaks++;
      near.end();
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const gate = {
    url: `amqp://guest:guest@127.0.0.1:${server.address().port}`,
    isOpen: true,
    budgetBytes: Infinity,
    breaks: 0,
    open: () => (gate.isOpen = true),
    shut() {
      gate.isOpen = false;
      for (const socket of sockets) socket.destroy();
    },
  };
  onTestFinished(() => (gate.shut(), void server.close()));
  return gate;
}
