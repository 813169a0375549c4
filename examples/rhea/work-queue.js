// A work queue: each job goes to one worker, and stays in the queue until that worker accepts it.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from './connect.js';

const [producerUrl = 'amqp://localhost', workerUrl = producerUrl] = process.argv.slice(2);
const JOBS = 6;

const producer = connect(producerUrl);
const sender = producer.open_sender('chores'); // A bare name is a durable queue, made on first use.
await once(sender, 'sendable');
for (let job = 1; job <= JOBS; job++) {
  sender.send({ durable: true, body: `job ${job}` });
  await once(sender, 'accepted'); // Now the job is on disk, on two brokers if there are two.
}
producer.close();

const workers = connect(workerUrl);
let done = 0;

for (const worker of [1, 2]) {
  const receiver = workers.open_receiver({ source: 'chores', autoaccept: false, credit_window: 0 });
  receiver.add_credit(1); // One job at a time, so that the next goes to a worker that is free.
  receiver.on('message', (event) => void work(worker, event));
}

async function work(worker, { message, delivery, receiver }) {
  await sleep(100);
  console.log(`worker ${worker} did ${message.body}`);
  delivery.accept();
  if (++done === JOBS) workers.close();
  else receiver.add_credit(1);
}
