import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { newAuthority } from '../../../broker/protocols/listener/certificates.ts';
import { channelTo } from '../../../support/clients.ts';
import { apiOf, fill } from '../../../support/api.ts';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { temporaryDirectory } from '../../../support/directory.ts';
import { expectedOf, newUser, runShovel, SHOVEL_CASES, shovelFile } from '../support/shovels.ts';
import { fresh, reader } from '../support/tools.ts';

let here: TestBroker;
let far: TestBroker;

beforeAll(async () => {
  [[here], [far]] = await Promise.all([startTestBrokers(1), startTestBrokers(1)]);
});

/** Resolves with the reason why it is left out, or else with the bridge as an export has it. */
async function imported(value: unknown, vhost = '/') {
  const [api, name] = [apiOf(here), fresh('shovel')];
  const [leftOut] = (await api.post('definitions', shovelFile(name, value, vhost))).left_out;
  const bridge = (await api.get('definitions')).parameters.find((each) => each.name.split('@')[0] === name);
  if (bridge)
    onTestFinished(() =>
      api.delete(`bridges/${encodeURIComponent(bridge.vhost)}/${encodeURIComponent(bridge.name)}`),
    );
  return leftOut?.reason ?? bridge;
}

const DOWN = 'amqp://edge:hunter2@127.0.0.1:1';
const USUAL = { 'src-uri': 'amqp://', 'src-queue': 'out', 'dest-uri': DOWN, 'dest-queue': 'in' };

test.each(SHOVEL_CASES)('$name', async (each) => {
  expect(await runShovel(here, far, each)).toMatchObject(expectedOf(each));
});

test.each([
  [{ 'delete-after': 5 }, 'a bridge has no src-delete-after'],
  [{ 'src-exchange': 'amq.topic' }, 'both src-queue and src-exchange'],
  [{ 'dest-uri': 'amqp://' }, 'both of its ends are this broker'],
  [{ 'src-uri': DOWN }, 'neither of its ends is this broker'],
  [{ 'dest-uri': `${DOWN}/` }, 'names the vhost ""'],
  [{ 'dest-uri': { encrypted: 'AAAA' } }, 'encrypted'],
  [{ 'dest-uri': 'amqps://127.0.0.1:1?certfile=/c.pem&keyfile=/k.pem' }, 'client certificate'],
  [{ 'dest-uri': 'amqps://edge:hunter2@127.0.0.1:1?cacertfile=/no/such.pem' }, 'must be at /no/such.pem'],
  [{ 'src-consumer-args': { 'x-priority': -1 } }, 'no x-priority'],
  [{ 'dest-publish-properties': { user_id: 'admin' } }, 'user_id'],
  [{ 'dest-protocol': 'amqp10' }, 'a bridge has no dest-queue'],
  [{ 'src-uri': 'amqp://nobody:hunter2@' }, 'the login of nobody'],
])('%j is left out', async (change, reason) => {
  const given = await imported({ ...USUAL, ...change });
  expect(given).toContain(reason);
  expect(given).not.toContain('hunter2');
});

test('the usual port of localhost is this broker, and a list of pairs is an object', async () => {
  const value = { ...USUAL, 'src-uri': 'amqp://guest:guest@localhost:5672/%2f', 'src-prefetch-count': 0 };
  expect((await imported(Object.entries(value))).value).toEqual({
    source: { queue: 'out' },
    target: { url: `${DOWN}/%2F`, protocol: '0-9-1', queue: 'in' },
    prefetch: 2000,
  });
});

test('the end here is in the vhost that its URI names', async () => {
  await apiOf(here).put('vhosts/plant', {});
  expect(await imported(USUAL, 'plant')).toMatchObject({
    vhost: '/',
    name: expect.stringMatching(/@plant$/),
  });
  expect(await imported({ ...USUAL, 'src-uri': 'amqp:///plant' }, 'plant')).toMatchObject({ vhost: 'plant' });
});

test('only the certificates of a cacertfile are taken', async () => {
  const [{ ca }, file] = [await newAuthority(), join(temporaryDirectory(), 'ca.pem')];
  writeFileSync(file, `a secret\n${ca}`);
  const { value } = await imported({
    ...USUAL,
    'dest-uri': `amqps://127.0.0.1:1?cacertfile=${file}&verify=verify_peer`,
  });
  expect(value.target.ca.trim()).toBe(ca.trim());
});

test("a shovel does no more than its user may, and doesn't declare a queue that must be there", async () => {
  const user = await newUser(here, { read: '^amq\\.gen' });
  const asUser = { 'src-uri': `amqp://${user}@`, 'dest-uri': far.amqpUrl, 'dest-queue': 'allowed' };
  expect(await imported({ ...asUser, 'src-exchange': 'amq.topic' })).toContain(`refused for user '${user}'`);

  const { name } = await imported({ ...asUser, 'src-queue': 'guarded', 'dest-predeclared': true });
  const reason = async () => (await apiOf(here).get(`bridges/%2F/${name}`)).reason;
  await fill(await channelTo(here.amqpUrl), 'guarded', ['secret']);
  await expect.poll(reason).toMatch(/NOT_FOUND.*allowed/);
  const { bodies } = await reader(far, 'allowed');
  await expect.poll(reason).toContain(`refused for user '${user}'`);
  expect(bodies()).toEqual([]);
  await apiOf(here).put(`permissions/%2F/${user}`, { configure: '.*', write: '.*', read: '.*' });
  await expect.poll(bodies).toEqual(['secret']);
});
