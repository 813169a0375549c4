/** The built broker, short of descriptors, among sockets that are silent, slow or deaf. */
import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import * as say from '../amqp091/raw-client.ts';
import * as say10 from '../amqp10/raw-client.ts';
import { channelTo } from '../../../support/clients.ts';
import { launch, PROGRAM } from '../../../support/program.ts';
import { HEALTH, openSocket, openSockets } from './sockets.ts';

const DESCRIPTORS = 256;
const AS_GUEST = { headers: { authorization: `Basic ${btoa('guest:guest')}` } };

async function start(name: string, ...more: string[]) {
  const limited = ['sh', '-c', `ulimit -n ${DESCRIPTORS} && exec "$@"`, 'sh', process.execPath, PROGRAM];
  const flags = ['--name', name, '--amqp', '0', '--http', '0', '--listen', '0', ...more];
  const { child, output } = launch([...limited, 'start', ...flags], { OIGY_KEY: 'ab'.repeat(32) });
  const logged = (msg: string) =>
    `${output.stdout}${output.stderr}`
      .split('\n')
      .slice(0, -1)
      .find((line) => line.includes(`"msg":"${msg}`));
  await expect.poll(() => logged('ready'), { timeout: 60_000 }).toBeDefined();
  const ready = JSON.parse(logged('ready')!);
  const [amqp, http, listen] = [ready.amqp, ready.http, ready.listen].map((each) =>
    Number(/\d+$/.exec(each)![0]),
  );
  const { clients } = JSON.parse(logged('ulimit')!);
  return { amqp, http, listen, clients, descriptors: () => readdirSync(`/proc/${child.pid}/fd`).length };
}

/** Sends each socket the next of these bytes once a second. */
function trickle(sockets: Awaited<ReturnType<typeof openSockets>>, bytes: Buffer, from: number) {
  let at = from;
  for (const socket of sockets) socket.write(bytes.subarray(0, at));
  const timer = setInterval(() => {
    for (const socket of sockets) socket.write(bytes.subarray(at, at + 1));
    at++;
  }, 1000);
  onTestFinished(() => clearInterval(timer));
}

/** A newcomer may be turned away while the crowd is new. */
const eventually = (work: () => Promise<unknown>) =>
  expect.poll(() => work().then(() => 'served', String), { interval: 200, timeout: 60_000 }).toBe('served');

test.runIf(process.platform === 'linux')(
  'crowds on every port starve neither the store nor newcomers',
  async () => {
    const broker = await start('a');
    const channel = await channelTo(`amqp://127.0.0.1:${broker.amqp}`);
    await channel.assertQueue('kept');
    const open10 = Buffer.concat([
      say10.AMQP_HEADER,
      say10.bytesOf('open', { container_id: 'c'.repeat(200) }),
    ]);
    for (const [port, bytes] of [
      [broker.amqp, say.handshake()],
      [broker.amqp, open10],
      [broker.http, Buffer.from(HEALTH.replace('localhost', 'h'.repeat(200)))],
      [broker.listen, Buffer.from(`\x7f${'/'.repeat(127)}`)],
    ] as const) {
      const crowd = await openSockets(port, 100);
      trickle(crowd.slice(0, 50), bytes, 9);
      await expect.poll(() => crowd.some(({ closed }) => closed)).toBe(true);
    }
    expect(broker.descriptors()).toBeLessThan(DESCRIPTORS - 64);

    // More than a segment, so that the store has to open files.
    for (let count = 0; count < 12; count++)
      channel.sendToQueue('kept', Buffer.alloc(2 ** 20), { persistent: true });
    await channel.waitForConfirms();
    await eventually(() => channelTo(`amqp://127.0.0.1:${broker.amqp}`));
    await eventually(() => say10.RawClient.open(broker.amqp));
    await eventually(async () => {
      const response = await fetch(`http://127.0.0.1:${broker.http}/api/health`);
      expect(await response.json()).toHaveProperty('status');
    });
    const other = await start('b', '--join', `127.0.0.1:${broker.listen}`);
    await expect
      .poll(
        async () => (await fetch(`http://127.0.0.1:${other.http}/api/queues/%2F/kept`, AS_GUEST)).text(),
        { interval: 200, timeout: 60_000 },
      )
      .toContain('"name":"kept"');

    // Clients that log in keep their places, until the lowered limit is named.
    let refusal: unknown;
    for (let count = 0; count <= other.clients && refusal === undefined; count++)
      await say.RawClient.open(other.amqp).catch((error) => (refusal = error.actual));
    expect(refusal).toContain(`the connection limit (${other.clients}) is reached`);
  },
);

test.runIf(process.platform === 'linux')(
  'clients that never read hold back only what they were sent',
  async () => {
    const [messages, body] = [96, Buffer.alloc(2 ** 19)];
    const broker = await start('a');
    const channel = await channelTo(`amqp://127.0.0.1:${broker.amqp}`);
    await channel.assertQueue('work', { durable: false });
    const deaf091 = await say.RawClient.open(broker.amqp);
    await deaf091.send(say.consume(1, 'work', 't')).expect('basic.consume-ok');
    const deaf10 = await say10.RawClient.open(broker.amqp);
    await deaf10.receiver(0, 'work', 10_000);
    await deaf10.all('transfer');
    const [deafHttp, deafLink] = [await openSocket(broker.http), await openSocket(broker.listen)];
    for (const socket of [deaf091.socket, deaf10.socket, deafHttp, deafLink]) socket.pause();
    deafHttp.write('GET / HTTP/1.1\r\nhost: localhost\r\n\r\n'.repeat(5000));
    deafLink.write(`\x13/multistream/1.0.0\n${'\x03/x\n'.repeat(2000)}`);

    for (let count = 0; count < messages; count++) channel.sendToQueue('work', body);
    await channel.waitForConfirms();
    let received = 0;
    await channel.consume('work', () => received++, { noAck: true });
    await expect.poll(() => received).toBeGreaterThanOrEqual(messages / 4);
    expect((await fetch(`http://127.0.0.1:${broker.http}/api/health`)).status).toBe(200);
    for (const { socket } of [deaf091, deaf10]) socket.destroy();
    await expect.poll(() => received).toBe(messages);
  },
);
