// Reconnecting: every broker serves every queue, so when one fails the client connects to the next.
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';

const given = process.argv.slice(2);
const urls = given.length > 0 ? given : [5672, 5673, 5674].map((port) => `amqp://localhost:${port}`);
let tick = 1;

async function tickUntilItFails(url) {
  const connection = await amqp.connect(url, { timeout: 5000 });
  connection.on('error', () => {}); // No handling is needed: the channel's next use throws.
  const channel = await connection.createConfirmChannel();
  console.log(`connected to ${new URL(url).host}`);
  await channel.assertQueue('ticks', { durable: true });
  await channel.consume('ticks', (message) => {
    console.log(`got ${message.content.toString()}`);
    channel.ack(message);
  });
  // The tick advances only after its confirm, so one whose confirm was lost is sent again.
  for (; ; tick++) {
    channel.sendToQueue('ticks', Buffer.from(`tick ${tick}`), { persistent: true });
    await channel.waitForConfirms();
    await sleep(250);
  }
}

for (let attempt = 0; ; attempt++) {
  const url = urls[attempt % urls.length];
  await tickUntilItFails(url).catch(() => console.log(`no connection to ${new URL(url).host}`));
  await sleep(500);
}
