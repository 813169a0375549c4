import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBroker } from '../../app/library/index.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, ROOT } from '../support/program.ts';

/** Runs a program that has `amqplib`, and `LIBRARY` to import. */
function host(program, environment = {}) {
  const preamble = `
    import { createRequire } from 'node:module';
    const amqplib = createRequire(${JSON.stringify(join(ROOT, 'package.json'))})('amqplib');
    const LIBRARY = ${JSON.stringify(join(ROOT, 'dist/index.js'))};`;
  return launch([process.execPath, '--input-type=module', '--eval', preamble + program], environment).ended;
}

const FEDERATING = `
const traces = () => JSON.stringify([
  Object.getOwnPropertyNames(globalThis), process.eventNames().map((name) => [name, process.listenerCount(name)]),
  process.env, process.cwd(), Error.stackTraceLimit,
]);
const before = traces();
const { startBroker } = await import(LIBRARY);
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
  const { status, stdout, stderr } = await host(FEDERATING, { TMPDIR, OIGY_AMQP: 'not read' });
  expect([status, stderr]).toEqual([0, '']);
  expect(JSON.parse(stdout)).toEqual({ body: 'hello', isUntouched: true, closed: 'well' });
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test('a data directory outlives the broker, and the URL holds the login', async () => {
  const { stdout, stderr } = await host(`
    const { startBroker } = await import(LIBRARY);
    for (let life = 0; life < 2; life++) {
      const broker = await startBroker({ data: 'kept', user: 'ada', password: 'p@ss:/word' });
      const connection = await amqplib.connect(broker.url);
      const channel = await connection.createConfirmChannel();
      console.log(String((await channel.assertQueue('kept')).messageCount));
      channel.sendToQueue('kept', Buffer.from('x'), { persistent: true });
      await channel.waitForConfirms();
      await connection.close();
      await broker.close();
    }`);
  expect([stdout, stderr]).toEqual(['0\n1\n', '']);
});

test('a start that fails leaves nothing open or behind, and the log goes to the host', async () => {
  const TMPDIR = temporaryDirectory();
  const program = `
    const { startBroker } = await import(LIBRARY);
    const first = await startBroker({ log: (level, message) => console.log(level, message) });
    await startBroker({ listen: first.address }).catch((error) => console.log(error.message));
    await first.close();`;
  const { status, stdout } = await host(program, { TMPDIR });
  expect(stdout).toMatch(/^info made a federation key[^]*is in use/m);
  expect([status, readdirSync(TMPDIR)]).toEqual([0, []]);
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
