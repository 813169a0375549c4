/** Policies and vhost settings that were written for an application must leave the broker's own queues alone. */
import { beforeAll, expect, test } from 'vitest';
import { apiOf } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';

const OWN = ['oigy.bridge.up', 'oigy.bridge.up.refused', 'oigy.lost-found', 'oigy.lost-found.2'];
const DISCARDING = { expires: 3_600_000, 'message-ttl': 0, 'max-length': 0, overflow: 'drop-head' };
let broker;
let api;
let vhosts = 0;

beforeAll(async () => {
  [broker] = await startTestBrokers(1);
  api = apiOf(broker);
});

/** A new vhost with those queues, an ordinary one and a space. */
async function newVhost(settings = {}) {
  const vhost = `v${++vhosts}`;
  await api.put(`vhosts/${vhost}`, settings);
  for (const name of [...OWN, 'orders']) await api.put(`queues/${vhost}/${name}`, { durable: true });
  await api.put(`queues/${vhost}/jobs`, { durable: true, arguments: { 'x-space': true } });
  const column = async (field) =>
    Object.fromEntries((await api.get(`queues/${vhost}`)).map((row) => [row.name, row[field]]));
  return { vhost, column };
}

test.each(['', '.*', '.+', '^(?!amq\\.)', '^(?!oigy\\.events)', '^[a-z0-9.-]+$'])(
  'the pattern %j discards nothing in them, and still says how they are kept',
  async (pattern) => {
    const { vhost, column } = await newVhost();
    await api.put(`policies/${vhost}/tidy`, { pattern, definition: { ...DISCARDING, copies: 3 } });
    await api.put(`operator-policies/${vhost}/tidy`, { pattern, definition: DISCARDING });
    const spared = [...OWN, 'jobs'];
    for (const name of [...spared, 'orders'])
      await api.post(`exchanges/${vhost}/amq.default/publish`, { routing_key: name, payload: '[1]' });
    const each = (value) => Object.fromEntries(spared.map((name) => [name, value]));
    await expect.poll(() => column('messages')).toEqual({ ...each(1), orders: 0 });
    expect(await column('effective_policy_definition')).toEqual({
      ...each({ copies: 3 }),
      orders: { ...DISCARDING, copies: 3 },
    });
  },
);

test('a pattern that singles them out holds over a higher catch-all, but never deletes a bridge', async () => {
  const { vhost, column } = await newVhost();
  const definition = { expires: 3_600_000, 'max-length': 5 };
  await api.put(`policies/${vhost}/all`, { pattern: '', priority: 9, definition: { 'max-length': 1 } });
  await api.put(`policies/${vhost}/own`, { pattern: '^(oigy\\.bridge\\.up|jobs)$', definition });
  await api.put(`policies/${vhost}/o`, { pattern: '^o', definition });
  expect(await column('effective_policy_definition')).toEqual({
    'oigy.bridge.up': { 'max-length': 5 },
    jobs: definition,
    orders: { 'max-length': 1 },
  });
});

test("they don't get a vhost's default queue type, whose delivery limit discards", async () => {
  const { column } = await newVhost({ default_queue_type: 'quorum' });
  expect(await column('delivery_limit')).toEqual({ orders: 20 });
});

test.each([
  ['vhost-limits/VHOST/max-queues', { value: 9 }],
  ['operator-policies/VHOST/cap', { pattern: '', definition: { 'max-length': 1 } }],
])('a user does not escape %s by giving a queue such a name', async (path, body) => {
  const { vhost } = await newVhost();
  await api.put('users/tenant', { password: 'p' });
  await api.put(`permissions/${vhost}/tenant`, { configure: '.*', write: '.*', read: '.*' });
  const declare = async (name) =>
    (await apiOf(broker, 'tenant:p').call('PUT', `queues/${vhost}/${name}`, {})).status;
  expect(await declare('oigy.bridge.early')).toBe(201);
  await api.put(path.replace('VHOST', vhost), body);
  expect([await declare('oigy.bridge.late'), await declare('late')]).toEqual([403, 201]);
});
