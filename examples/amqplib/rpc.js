// Request and reply: a request names the queue for its answer, and an id that the answer repeats.
import { randomUUID } from 'node:crypto';
import amqp from 'amqplib';

const [clientUrl = 'amqp://localhost', serverUrl = clientUrl] = process.argv.slice(2);

const server = await amqp.connect(serverUrl);
const serving = await server.createChannel();
await serving.assertQueue('shout', { durable: true });
await serving.consume('shout', (request) => {
  const { replyTo, correlationId } = request.properties;
  serving.sendToQueue(replyTo, Buffer.from(request.content.toString().toUpperCase()), { correlationId });
  serving.ack(request);
});

const client = await amqp.connect(clientUrl);
const calling = await client.createChannel();
const { queue: replyTo } = await calling.assertQueue('', { exclusive: true });
const waiting = new Map();
const onReply = ({ properties: { correlationId }, content }) => {
  waiting.get(correlationId)?.(content.toString());
  waiting.delete(correlationId);
};
await calling.consume(replyTo, onReply, { noAck: true });

function shout(text) {
  const correlationId = randomUUID();
  calling.sendToQueue('shout', Buffer.from(text), { replyTo, correlationId });
  return new Promise((resolve) => waiting.set(correlationId, resolve));
}

for (const text of ['hello', 'goodbye']) console.log(`${text} -> ${await shout(text)}`);
await client.close();
await serving.close();
await server.close();
