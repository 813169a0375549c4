import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import amqplib from 'amqplib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { declareDurableQueue, Ledger, startConsumer, startPublisher, waitFor } from '../../bench/index.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, oigy, PROGRAM, startCluster } from '../support/program.ts';

const ANY_PORTS = { OIGY_AMQP: '0', OIGY_HTTP: '0', OIGY_LISTEN: '0' };

async function ready(run) {
  const line = await waitFor('the ready line', () => {
    expect(run.output.stderr).toBe('');
    return /^.*"msg":"ready".*$/m.exec(run.output.stdout)?.[0];
  });
  return { ...run, ...JSON.parse(line) };
}

const started = (words, environment = {}) =>
  ready(oigy(['start', ...words], { ...ANY_PORTS, ...environment }));

async function expectOneLine(words, environment, line) {
  const { status, stderr } = await oigy(words, { ...ANY_PORTS, ...environment }).ended;
  expect(stderr).toMatch(/^oigy: .*\n$/);
  expect(stderr).toMatch(line);
  expect(status).toBe(1);
}

function nodesAs(broker, login) {
  return fetch(`http://${broker.http}/api/nodes`, { headers: { authorization: `Basic ${btoa(login)}` } });
}

describe('a mistake gives one line and status 1', () => {
  test.each([
    [['start', '--jion', '127.0.0.1:1'], {}, /unknown option '--jion'.*--join/],
    [['strat'], {}, /unknown command 'strat'.*start/],
    [['start', '--name'], {}, /--name.*missing/],
    [['start', '--amqp', '127.0.0.1:99999'], {}, /--amqp "127.0.0.1:99999" has a bad port/],
    [['start', '--recovery', 'landmrk'], {}, /did you mean landmark/],
    [['start', '--config', 'absent.toml'], {}, /absent.toml \(it is missing\)/],
    [['start'], { OIGY_KEY: 'secret' }, /^oigy: OIGY_KEY is not 64 hex digits/],
    [['start'], { OIGY_USER: 'admin' }, /set OIGY_PASSWORD/],
  ])('%j %j', async (words, environment, line) => {
    await expectOneLine(words, environment, line);
  });

  test.each(['--amqp', '--http', '--listen'])('a port in use for %s', async (flag) => {
    const server = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const address = `127.0.0.1:${server.address().port}`;
    await expectOneLine(['start', flag, address], {}, `${flag} ${address} is in use`);
  });

  test('a data directory that is in use', async () => {
    const data = temporaryDirectory();
    await started(['--data', data]);
    await expectOneLine(['start', '--data', data], {}, /in use|another broker/);
  });

  test("a data directory that can't be made", async () => {
    const file = join(temporaryDirectory(), 'file');
    writeFileSync(file, '');
    await expectOneLine(['start', '--data', join(file, 'data')], {}, join(file, 'data'));
  });

  test.each(['key', 'identity'])('a damaged %s file', async (name) => {
    const data = temporaryDirectory();
    writeFileSync(join(data, name), 'rubbish');
    await expectOneLine(['start', '--data', data], {}, name);
  });
});

test('a broker keeps its identity and key, private, and stops cleanly on either signal', async () => {
  const data = temporaryDirectory();
  const lives = [];
  for (const signal of ['SIGTERM', 'SIGINT']) {
    const broker = await started(['--data', data]);
    const [{ id }] = await (await nodesAs(broker, 'guest:guest')).json();
    lives.push({ id, key: readFileSync(join(data, 'key'), 'utf8') });
    broker.child.kill(signal);
    const { status, stdout } = await broker.ended;
    expect(status).toBe(0);
    expect(stdout.trim().split('\n').map(JSON.parse).at(-1)).toMatchObject({ level: 'info', msg: 'stopped' });
    expect(stdout).not.toContain(lives[0].key.trim());
  }
  expect(lives[0].key).toMatch(/^[\da-f]{64}\n$/);
  expect(lives[1]).toEqual(lives[0]);
  for (const name of ['key', 'identity']) expect(statSync(join(data, name)).mode & 0o777).toBe(0o600);
});

test('a broker outlives the reader of its log', async () => {
  const broker = await started([]);
  broker.child.stdout.destroy();
  broker.child.kill('SIGTERM');
  expect(await broker.ended).toMatchObject({ status: 0, stderr: '' });
});

test('settings come from the file, and the first administrator replaces guest', async () => {
  const config = join(temporaryDirectory(), 'oigy.toml');
  writeFileSync(config, 'name = "from-file"\ndata = "here"\n');
  const broker = await started(['--config', config], { OIGY_USER: 'ada', OIGY_PASSWORD: 'pass:word' });
  expect(broker).toMatchObject({ name: 'from-file', data: join(config, '../here') });
  expect((await nodesAs(broker, 'ada:pass:word')).status).toBe(200);
  expect((await nodesAs(broker, 'guest:guest')).status).toBe(401);
  await expect(amqplib.connect(`amqp://${broker.amqp}`)).rejects.toThrow(/ACCESS.REFUSED/);
  await expectOneLine(['drain', '--http', broker.http], {}, /refused the login of guest/);
});

test('a broker whose disk fails stops, says why, and has confirmed only what it kept', async () => {
  const data = temporaryDirectory();
  // A limit on the size of files makes a write fail as on a full disk, and needs no root.
  const limited = ['sh', '-c', 'ulimit -f 512 && exec "$@"', 'sh', process.execPath, PROGRAM];
  const broker = await ready(launch([...limited, 'start', '--data', data], ANY_PORTS));
  await declareDurableQueue(`amqp://${broker.amqp}`, 'big');
  const ledger = new Ledger(4096);
  const publisher = await startPublisher(`amqp://${broker.amqp}`, 'big', ledger);
  onTestFinished(() => publisher.close());
  publisher.burst(10);
  await expect.poll(() => ledger.report().confirmed).toBe(10);
  publisher.setRate(500);
  expect(await broker.ended).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^oigy: stopped.*EFBIG.*\n$/),
  });

  const again = await started(['--data', data]);
  const consumer = await startConsumer(`amqp://${again.amqp}`, 'big', ledger, {
    protocol: '0-9-1',
    prefetch: 10,
  });
  onTestFinished(() => consumer.close());
  await expect.poll(() => ledger.report()).toMatchObject({ lost: 0, corrupt: 0 });
});

test('drain moves the queues away, and forget removes a broker once it is down', async () => {
  const cluster = await startCluster({ names: ['a', 'b'] });
  const [a, b] = cluster.brokers;
  const on = (broker) => ['--http', `127.0.0.1:${broker.ports.http}`];
  await declareDurableQueue(a.amqpUrl, 'moving');

  expect(await oigy(['drain', ...on(a)]).ended).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^a is drained/),
  });
  await cluster.placed('b', 'moving', (row) => row.node === 'b');
  await expectOneLine(['drain', ...on(b)], {}, /no other broker/);
  await expectOneLine(['forget', 'a', ...on(b)], {}, /a is running/);
  await expectOneLine(['forget', 'z', ...on(b)], {}, /no broker named z/);

  await a.terminate();
  await expectOneLine(['drain', ...on(a)], {}, /no HTTP API answers/);
  await expect.poll(() => b.get('/api/nodes/a')).toMatchObject({ running: false });
  expect(await oigy(['forget', 'a', ...on(b)]).ended).toMatchObject({ status: 0 });
  expect(await b.get('/api/nodes')).toMatchObject([{ name: 'b' }]);
});
