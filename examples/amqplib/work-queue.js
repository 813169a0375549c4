// A work queue: each job goes to one worker, and stays in the queue until that worker acknowledges it.
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';

const [producerUrl = 'amqp://localhost', workerUrl = producerUrl] = process.argv.slice(2);
const JOBS = 6;

const producer = await amqp.connect(producerUrl);
const jobs = await producer.createConfirmChannel();
await jobs.assertQueue('chores', { durable: true });
for (let job = 1; job <= JOBS; job++)
  jobs.sendToQueue('chores', Buffer.from(`job ${job}`), { persistent: true });
await jobs.waitForConfirms(); // Now the jobs are on disk, on two brokers if there are two.
await producer.close();

const workers = await amqp.connect(workerUrl);
const channels = [await workers.createChannel(), await workers.createChannel()];
let done = 0;

for (const [index, channel] of channels.entries()) {
  await channel.prefetch(1); // One job at a time, so that the next goes to a worker that is free.
  await channel.consume('chores', (message) => void work(index + 1, channel, message));
}

async function work(worker, channel, message) {
  await sleep(100);
  console.log(`worker ${worker} did ${message.content}`);
  channel.ack(message);
  if (++done === JOBS) await stop();
}

async function stop() {
  // Close the channel before the connection, so that its last acknowledgements are sent.
  for (const channel of channels) await channel.close();
  await workers.close();
}
