// Request and reply: a request names the address for its answer, and an id that the answer repeats.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from './connect.js';

const [clientUrl = 'amqp://localhost', serverUrl = clientUrl] = process.argv.slice(2);

const server = connect(serverUrl);
const replies = server.open_sender({ target: {} }); // It sends each message to the address in its `to`.
server.open_receiver('shout').on('message', ({ message }) => {
  replies.send({
    to: message.reply_to,
    correlation_id: message.message_id,
    body: message.body.toUpperCase(),
  });
});

const client = connect(clientUrl);
const requests = client.open_sender('shout');
const answers = client.open_receiver({ source: { dynamic: true } }); // The broker makes a private queue.
const waiting = new Map();
answers.on('message', ({ message }) => {
  waiting.get(message.correlation_id)?.(message.body);
  waiting.delete(message.correlation_id);
});
await once(answers, 'receiver_open');

function shout(text) {
  const id = randomUUID();
  requests.send({ message_id: id, reply_to: answers.source.address, body: text });
  return new Promise((resolve) => waiting.set(id, resolve));
}

for (const text of ['hello', 'goodbye']) console.log(`${text} -> ${await shout(text)}`);
client.close();
server.close();
