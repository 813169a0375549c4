// Reconnecting: every broker serves every queue, so when one fails the client connects to the next.
import rhea from 'rhea';
import { settingsOf } from './connect.js';

const given = process.argv.slice(2);
const urls = given.length > 0 ? given : [5672, 5673, 5674].map((port) => `amqp://localhost:${port}`);
let attempt = 0;
let url;
let tick = 1;
let inDoubt = false;

// rhea reconnects and attaches the links again by itself. It asks for an address before each attempt.
const connection = rhea.connect({
  ...settingsOf(urls[0]),
  reconnect: 500,
  connection_details() {
    url = urls[attempt++ % urls.length];
    return { ...settingsOf(url), options: settingsOf(url) };
  },
});
connection.on('connection_open', () => console.log(`connected to ${new URL(url).host}`));
connection.on('disconnected', () => {
  console.log(`no connection to ${new URL(url).host}`);
  inDoubt = false;
});

connection.open_receiver('ticks').on('message', ({ message }) => console.log(`got ${message.body}`));

// The tick advances only once the broker has accepted it, so one whose outcome was lost is sent again.
const sender = connection.open_sender('ticks');
sender.on('accepted', () => tick++);
sender.on('settled', () => (inDoubt = false));
setInterval(() => {
  if (inDoubt || !connection.is_open() || !sender.sendable()) return;
  inDoubt = true;
  sender.send({ durable: true, body: `tick ${tick}` });
}, 250);
