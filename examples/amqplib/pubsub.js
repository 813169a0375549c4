// Publish and subscribe: each subscriber binds a private queue to a topic exchange.
import amqp from 'amqplib';

const [publisherUrl = 'amqp://localhost', subscriberUrl = publisherUrl] = process.argv.slice(2);
const subscribers = await amqp.connect(subscriberUrl);
const publisher = await amqp.connect(publisherUrl);
let awaited = 3;

for (const pattern of ['*.temperature', 'cellar.#']) {
  const channel = await subscribers.createChannel();
  const { queue } = await channel.assertQueue('', { exclusive: true });
  await channel.bindQueue(queue, 'amq.topic', pattern);
  const print = ({ fields, content }) => {
    console.log(`${pattern} got ${fields.routingKey} ${content}`);
    if (--awaited === 0) void subscribers.close();
  };
  await channel.consume(queue, print, { noAck: true });
}

const channel = await publisher.createConfirmChannel();
channel.publish('amq.topic', 'attic.humidity', Buffer.from('40'));
channel.publish('amq.topic', 'attic.temperature', Buffer.from('28'));
channel.publish('amq.topic', 'cellar.temperature', Buffer.from('11'));
await channel.waitForConfirms();
await publisher.close();
