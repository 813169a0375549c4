/** Whole data directories under the built program: an old one, a newer one and damaged ones. */
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { waitFor } from '../../bench/index.ts';
import { connectRhea, openReceiver } from '../broker/protocols/amqp10/clients.ts';
import { channelTo } from '../support/clients.ts';
import { apiOf, fill, numbered } from '../support/api.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { oigy, startCluster } from '../support/program.ts';

/** Never write these files again: every later version must open them as they are. */
const FORMAT_1 = join(import.meta.dirname, 'data-1');
const FORMAT_1_ID = '12D3KooWJdeKpmDgMgvT7uXSKhkLjmnJkMHPK49Tzgw8StnYvJ6E';
const ANY_PORTS = { OIGY_AMQP: '0', OIGY_HTTP: '0', OIGY_LISTEN: '0' };

function oldDirectory() {
  const data = temporaryDirectory();
  cpSync(FORMAT_1, data, { recursive: true });
  return data;
}

function filesIn(directory: string) {
  const paths = readdirSync(directory, { recursive: true, encoding: 'utf8' }).sort();
  return paths
    .filter((path) => !statSync(join(directory, path)).isDirectory())
    .map((path) => [path, readFileSync(join(directory, path), 'hex')]);
}

function edit(path: string, change: (bytes: Buffer) => unknown) {
  const bytes = readFileSync(path);
  change(bytes);
  writeFileSync(path, bytes);
}

async function startOn(data: string) {
  const run = oigy(['start', '--data', data], ANY_PORTS);
  const line = await waitFor('the ready line', () => {
    expect(run.output.stderr).toBe('');
    return /^.*"msg":"ready".*$/m.exec(run.output.stdout)?.[0];
  });
  const { amqp, http } = JSON.parse(line);
  return { ...run, amqp, amqpPort: Number(amqp.split(':').at(-1)), httpUrl: `http://${http}` };
}

async function takeAll(channel, queue: string) {
  const taken = [];
  for (let next = await channel.get(queue); next; next = await channel.get(queue)) taken.push(next);
  return taken;
}

const textsOf = (messages) => messages.map(({ content }) => content.toString());

test('a broker opens a whole data directory of format 1', async () => {
  const data = oldDirectory();
  const broker = await startOn(data);
  const api = apiOf(broker);
  expect(await api.get('nodes')).toMatchObject([{ id: FORMAT_1_ID }]);
  expect(readFileSync(join(data, 'key'))).toEqual(readFileSync(join(FORMAT_1, 'key')));
  expect(await api.get('users/ada')).toMatchObject({ tags: ['monitoring'] });
  expect(await api.get('permissions/site/ada')).toMatchObject({ read: '^(orders|späť)$' });
  expect(await api.get('policies/site/short')).toMatchObject({ definition: { 'max-length': 100 } });
  expect((await api.get('queues/site')).map(({ name }) => name).sort()).toEqual(['orders', 'späť']);
  expect(await api.post('spaces/jobs/scan', {})).toMatchObject({ tuples: [['job', 1, 'pump the cellar']] });

  const channel = await channelTo(`amqp://ada:lovelace@${broker.amqp}/site`);
  channel.publish('events', 'order.late', Buffer.from('new'));
  await channel.waitForConfirms();
  const orders = await takeAll(channel, 'orders');
  expect(textsOf(orders)).toEqual(['urgent', 'returned', 'plain', 'new']);
  expect(orders[2]).toMatchObject({
    fields: { exchange: 'events', routingKey: 'order.new' },
    properties: { contentType: 'text/plain', headers: { site: 'north', count: 3 } },
  });

  const guest = await channelTo(`amqp://${broker.amqp}`);
  await guest.bindQueue('rescue', 'readings', '#', { 'x-replay': true });
  for (const body of ['{"mild":1}', '{"grave":1}']) guest.publish('alerts', '', Buffer.from(body));
  await guest.waitForConfirms();
  expect(textsOf(await takeAll(guest, 'rescue'))).toEqual(['latest', '{"grave":1}']);

  const login = { username: 'ada', password: 'lovelace', hostname: 'vhost:site' };
  const receiver = await openReceiver(
    await connectRhea(broker, login),
    `/queues/${encodeURIComponent('späť')}`,
  );
  expect((await receiver.take()).message).toMatchObject({
    subject: 'reading',
    application_properties: { unit: 'bar' },
    body: 'from 1.0',
  });
  expect(broker.output.stdout).not.toMatch(/"level":"error"|discarded|can't be read/);
});

test('a directory of a newer format is refused, and not a byte of it changes', async () => {
  const data = oldDirectory();
  edit(join(data, 'store/checkpoint-b'), (bytes) => {
    bytes.writeUInt32LE(2, 4);
    bytes.writeUInt32LE(crc32(bytes.subarray(0, 16)), 16);
  });
  writeFileSync(join(data, 'keyring'), 'in a newer form');
  const before = filesIn(data);
  expect(await oigy(['start', '--data', data], ANY_PORTS).ended).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^oigy: .* has format 2, from a newer oigy.*\n$/),
  });
  expect(filesIn(data)).toEqual(before);
});

test.each([
  ['key', 'another digit', (bytes) => bytes.write(bytes[9] === 0x30 ? '1' : '0', 9)],
  ['key', 'zeros', (bytes) => bytes.fill(0)],
  ['keyring', 'a flipped bit', (bytes) => (bytes[9] ^= 4)],
])('the file %s with %s is reported, set aside and made again', async (name, _, change) => {
  const data = oldDirectory();
  edit(join(data, name), change);
  const damaged = readFileSync(join(data, name));
  const broker = await startOn(data);
  expect(broker.output.stdout).toContain(`"file":"${name}","msg":"a file of keys is damaged`);
  expect(readFileSync(join(data, `${name}.damaged`))).toEqual(damaged);
  for (const each of ['key', 'keyring']) {
    const key = readFileSync(join(FORMAT_1, 'key'), 'utf8').trim();
    expect(readFileSync(join(data, each), each === 'key' ? 'utf8' : 'hex')).toContain(key);
  }
});

test.each([10, 50])('an identity with a bit flipped in byte %i is refused', async (offset) => {
  const data = oldDirectory();
  edit(join(data, 'identity'), (bytes) => (bytes[offset] ^= 4));
  expect(await oigy(['start', '--data', data], ANY_PORTS).ended).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^oigy: .*identity key is damaged.*\n$/),
  });
});

test('a killed broker with a flipped bit and a missing segment is repaired by the other holder', async () => {
  const cluster = await startCluster({ names: ['a', 'b'] });
  const [a, b] = cluster.brokers;
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('photos');
  const names = numbered(10).map((number) => `<photo ${number}>`);
  for (const name of names) await fill(channel, 'photos', [name.padEnd(2 * 1024 * 1024)]);
  await a.kill();
  const store = join(a.directory, 'store');
  edit(join(store, 'journal-0000000001'), (bytes) => (bytes[bytes.indexOf('<photo 1>')] ^= 1));
  rmSync(join(store, 'journal-0000000002'));

  await a.start();
  expect(a.timesLogged('a file of the store is missing')).toBe(1);
  await expect.poll(() => readdirSync(store)).toContain('journal-0000000001.damaged');
  const lacking = () => {
    const segments = readdirSync(store).filter((name) => /^journal-\d+$/.test(name));
    const contents = segments.map((name) => readFileSync(join(store, name)));
    return names.filter((name) => !contents.some((bytes) => bytes.includes(name)));
  };
  await expect.poll(lacking, { interval: 200 }).toEqual([]);
  await b.terminate();
  const received: string[] = [];
  const there = await channelTo(a.amqpUrl);
  await there.consume('photos', ({ content }) => received.push(content.toString().trimEnd()));
  await expect.poll(() => new Set(received)).toEqual(new Set(names));
});
