// Publish and subscribe: a receiver on an exchange gets a private queue, bound with the address's key.
import { once } from 'node:events';
import { connect } from './connect.js';

const [publisherUrl = 'amqp://localhost', subscriberUrl = publisherUrl] = process.argv.slice(2);
const subscribers = connect(subscriberUrl);
const publisher = connect(publisherUrl);
let awaited = 3;

for (const pattern of ['*.temperature', 'cellar.#']) {
  const receiver = subscribers.open_receiver(`/exchanges/amq.topic/${encodeURIComponent(pattern)}`);
  receiver.on('message', ({ message }) => {
    console.log(`${pattern} got ${message.message_annotations['x-routing-key']} ${message.body}`);
    if (--awaited === 0) for (const connection of [subscribers, publisher]) connection.close();
  });
  await once(receiver, 'receiver_open');
}

// A sender without a target sends each message to the address in its `to`.
const sender = publisher.open_sender({ target: {} });
await once(sender, 'sendable');
sender.send({ to: '/exchanges/amq.topic/attic.humidity', body: '40' });
sender.send({ to: '/exchanges/amq.topic/attic.temperature', body: '28' });
sender.send({ to: '/exchanges/amq.topic/cellar.temperature', body: '11' });
