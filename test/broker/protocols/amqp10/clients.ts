/** rhea as a client. Each connection is closed when its test ends. */
import { once } from 'node:events';
import rhea from 'rhea';
import { onTestFinished } from 'vitest';

export function startRhea(broker, options = {}) {
  const container = rhea.create_container();
  for (const event of ['error', 'disconnected']) container.on(event, () => {});
  const address = { host: '127.0.0.1', port: broker.amqpPort, reconnect: false };
  const connection = container.connect({ ...address, username: 'guest', password: 'guest', ...options });
  onTestFinished(() => connection.close());
  return connection;
}

export async function connectRhea(broker, options) {
  const connection = startRhea(broker, options);
  await once(connection, 'connection_open');
  return connection;
}

/** Adds `post`, which sends a message and resolves with the name of its outcome. */
export async function openSender(connection, options) {
  const sender = connection.open_sender(options);
  const waiting = new Map();
  for (const name of ['accepted', 'rejected', 'released']) {
    sender.on(name, ({ delivery }) => waiting.get(delivery)(name));
  }
  await once(sender, 'sendable');
  const post = (message) => new Promise((resolve) => waiting.set(sender.send(message), resolve));
  return Object.assign(sender, { post });
}

/** Adds `got`, the events so far, and `take`, which resolves with the next of them. */
export async function openReceiver(connection, options) {
  const receiver = connection.open_receiver(options);
  const got = [];
  receiver.on('message', (event) => got.push(event));
  await once(receiver, 'receiver_open');
  const take = async () => {
    while (got.length === 0) await once(receiver, 'message');
    return got.shift();
  };
  return Object.assign(receiver, { got, take });
}

export async function refusalOf(link) {
  await once(link, link.is_sender() ? 'sender_error' : 'receiver_error');
  return link.error;
}
