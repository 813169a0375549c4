// Alerts in the Common Alerting Protocol, routed by what they say. The exchange keeps the latest alert of each
// incident, so a subscriber who comes late still learns where things stand.
import { once } from 'node:events';
import amqp from 'amqplib';
import { connect } from '../rhea/connect.js';

const [officeUrl = 'amqp://localhost', rescueUrl = officeUrl, shelterUrl = rescueUrl] = process.argv.slice(2);
const CAP = 'urn:oasis:names:tc:emergency:cap:1.2';

const office = await amqp.connect(officeUrl);
const publisher = await office.createConfirmChannel();
await publisher.assertExchange('cap-alerts', 'x-content', {
  arguments: { 'x-retain': 1, 'x-retain-ms': 86_400_000 },
});

let issued = 0;
function issue(incident, severity, area, headline) {
  const alert = `<?xml version="1.0" encoding="UTF-8"?>
<alert xmlns="${CAP}">
  <identifier>${incident}-${++issued}</identifier>
  <sender>office@example.org</sender>
  <sent>${new Date().toISOString().slice(0, 19)}-00:00</sent>
  <status>Exercise</status>
  <msgType>Alert</msgType>
  <scope>Public</scope>
  <incidents>${incident}</incidents>
  <info>
    <category>Safety</category>
    <event>${incident}</event>
    <urgency>Immediate</urgency>
    <severity>${severity}</severity>
    <certainty>Observed</certainty>
    <headline>${headline}</headline>
    <area><areaDesc>${area}</areaDesc></area>
  </info>
</alert>`;
  // The key isn't used for routing. It names the incident, so that only its latest alert is retained.
  publisher.publish('cap-alerts', incident, Buffer.from(alert), {
    persistent: true,
    contentType: 'application/cap+xml',
  });
  return publisher.waitForConfirms();
}

const print = (who, alert) => console.log(`${who} got: ${/<headline>(.*)<\/headline>/.exec(alert)[1]}`);

/** Subscribes over AMQP 0-9-1. `done` resolves after `count` alerts. */
async function subscribe(who, url, count, topic) {
  const connection = await amqp.connect(url);
  const channel = await connection.createChannel();
  const { queue } = await channel.assertQueue('', { exclusive: true });
  await channel.bindQueue(queue, 'cap-alerts', who, { ...topic, 'x-namespaces': { cap: CAP } });
  const take = ({ content }) => {
    print(who, content);
    if (--count === 0) void connection.close();
  };
  await channel.consume(queue, take, { noAck: true });
  return { done: once(connection, 'close') };
}

// Rescue wants the grave alerts, wherever they are.
const rescue = await subscribe('rescue', rescueUrl, 3, {
  'x-xpath': "/cap:alert/cap:info[cap:severity = 'Severe' or cap:severity = 'Extreme']",
});

// The harbour wants all alerts for its area, and takes them from its queue over AMQP 1.0.
await publisher.assertQueue('harbour');
await publisher.bindQueue('harbour', 'cap-alerts', 'harbour', {
  'x-xpath': "//cap:area[cap:areaDesc = 'Harbour']",
  'x-namespaces': { cap: CAP },
});
const harbour = connect(shelterUrl);
let awaited = 2;
harbour.open_receiver('/queues/harbour').on('message', ({ message }) => {
  print('harbour', message.body.content);
  if (--awaited === 0) harbour.close();
});
const harbourDone = once(harbour, 'connection_close');

await issue('flood', 'Moderate', 'Harbour', 'The river is rising');
await issue('fire', 'Severe', 'Hills', 'Fire on the north slope');
await issue('fog', 'Minor', 'Hills', 'Fog on the pass');
await issue('flood', 'Extreme', 'Harbour', 'Leave the harbour now');

// A shelter opens only now. It gets the current alert of the fire and of the flood, and then what follows.
const shelter = await subscribe('shelter', shelterUrl, 3, {
  'x-xpath': "/cap:alert/cap:info[cap:severity != 'Minor']",
  'x-replay': true,
});
await issue('fire', 'Extreme', 'Hills', 'The fire has reached the road');

await Promise.all([rescue.done, harbourDone, shelter.done]);
await publisher.deleteQueue('harbour');
await publisher.deleteExchange('cap-alerts');
await office.close();
