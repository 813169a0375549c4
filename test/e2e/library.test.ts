import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import amqplib from 'amqplib';
import { expect, test } from 'vitest';
import { startBroker } from '../../app/library/index.ts';
import { launch, ROOT, temporaryDirectory } from '../support/program.ts';

const HOST = `
import { createRequire } from 'node:module';
const amqplib = createRequire(import.meta.url)(${JSON.stringify(createRequire(import.meta.url).resolve('amqplib'))});
const traces = () => JSON.stringify([
  Object.getOwnPropertyNames(globalThis), process.eventNames().map((name) => [name, process.listenerCount(name)]),
  process.env, process.cwd(), Error.stackTraceLimit,
]);
const before = traces();
const { startBroker } = await import(${JSON.stringify(join(ROOT, 'dist/index.js'))});
const a = await startBroker();
const b = await startBroker({ join: a.address, key: a.key });
const connection = await amqplib.connect(b.url);
connection.on('error', () => {});
const channel = await connection.createConfirmChannel();
await channel.assertQueue('q');
channel.sendToQueue('q', Buffer.from('hello'), { persistent: true });
await channel.waitForConfirms();
const body = (await channel.get('q')).content.toString();
await Promise.all([a.close(), b.close(), a.close()]);
console.log(JSON.stringify({ body, isUntouched: traces() === before, closed: (await a.closed) ?? 'well' }));
`;

test('a host program is left as it was, and exits by itself with a client still connected', async () => {
  const TMPDIR = temporaryDirectory();
  const environment = { TMPDIR, OIGY_AMQP: 'not read' };
  const { status, stdout, stderr } = await launch(
    [process.execPath, '--input-type=module', '--eval', HOST],
    environment,
  ).ended;
  expect([status, stderr]).toEqual([0, '']);
  expect(JSON.parse(stdout)).toEqual({ body: 'hello', isUntouched: true, closed: 'well' });
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test('a data directory outlives the broker, and the URL holds the login', async () => {
  const options = { data: temporaryDirectory(), user: 'ada', password: 'p@ss:/word' };
  const counts = [];
  for (let life = 0; life < 2; life++) {
    const broker = await startBroker(options);
    const connection = await amqplib.connect(broker.url);
    const channel = await connection.createConfirmChannel();
    counts.push((await channel.assertQueue('kept')).messageCount);
    channel.sendToQueue('kept', Buffer.from('x'), { persistent: true });
    await channel.waitForConfirms();
    await connection.close();
    await broker.close();
  }
  expect(counts).toEqual([0, 1]);
});

test.each([
  [{ lisen: 0 }, 'did you mean listen?'],
  [{ amqp: 70000 }, 'amqp 70000 has a bad port'],
  [{ settings: { maxMemory: 'lots' } }, 'maxMemory "lots" is not an amount'],
  [{ user: 'ada' }, 'without a password'],
  [{ log: true }, 'log must be a function'],
])('the options %j are refused', async (options, reason) => {
  await expect(startBroker(options)).rejects.toThrow(reason);
});
