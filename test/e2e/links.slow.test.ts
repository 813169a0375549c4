/** What an operator sees of links between sites, on real brokers. A broker's name gives its site. */
import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { apiOf, fill, numbered } from '../support/api.ts';
import { channelTo } from '../support/clients.ts';
import { oigy, startCluster } from '../support/program.ts';

const siteOf = (name) => name.replace(/\d/, '');

function startSites(names, flags = {}, links?) {
  return startCluster({ names, links, flags: (name) => ['--subnet', siteOf(name), ...(flags[name] ?? [])] });
}

const command = (broker, ...words) => oigy([...words, '--http', new URL(broker.httpUrl).host]).ended;
const linkAt = async (broker) => (await apiOf(broker).get('links'))[0];
const monthAt = async (broker) => {
  const { month = { sent: 0, received: 0 } } = (await linkAt(broker)) ?? {};
  return month.sent + month.received;
};
const reasonsAt = async (broker) =>
  (await apiOf(broker).get('health')).reasons?.map(({ kind }) => kind) ?? [];
const noise = (count) => Array.from({ length: count }, () => randomBytes(10_000));

async function declareAt(home, seenFrom, name, settings = {}) {
  await apiOf(home).put(`queues/%2F/${name}`, { durable: true, arguments: settings });
  await expect.poll(async () => (await apiOf(seenFrom).get('queues')).map((row) => row.name)).toContain(name);
}

test('a cut link shows what waits for it, in the API, the metrics and the commands', async () => {
  const cluster = await startSites(['field1', 'centre1']);
  const [field, centre] = cluster.brokers;
  await declareAt(centre, field, 'readings');
  await expect
    .poll(() => linkAt(field))
    .toMatchObject({
      name: 'centre',
      state: 'up',
      gateway: 'field1',
      far_gateway: 'centre1',
      round_trip_ms: expect.any(Number),
    });
  await centre.kill();
  await expect.poll(() => reasonsAt(field)).toEqual(['sites_cut_off']);
  await fill(await channelTo(field.amqpUrl), 'readings', numbered(41));

  const link = await linkAt(field);
  expect(link).toMatchObject({
    state: 'down',
    waiting: { messages: 41 },
    queues: [{ name: 'readings', messages: 41 }],
  });
  await expect
    .poll(async () => (await linkAt(field)).waiting.oldest_age_ms)
    .toBeGreaterThan(link.waiting.oldest_age_ms);
  expect(await apiOf(field).get('queues')).toMatchObject([
    { state: 'cut_off', site: 'centre', messages: null, outbox: { messages: 41 } },
  ]);
  const metrics = await apiOf(field).get('/metrics');
  expect(metrics).toContain('oigy_link_up{site="centre",peer=""} 0');
  expect(metrics).toContain('oigy_link_waiting_messages{site="centre",peer=""} 41');
  expect(metrics).toContain('oigy_outbox_messages{vhost="/",queue="readings"} 41');
  expect((await command(field, 'links')).stdout).toMatch(/^centre +down .* 41 \(/m);
  expect((await command(field, 'queues')).stdout).toMatch(/^readings +site cut off +centre .* 41 /m);
  expect((await command(field, 'status')).stdout).toContain('41 messages waiting to cross');

  await centre.start();
  await expect.poll(() => linkAt(field)).toMatchObject({ state: 'up', waiting: { messages: 0 } });
  await expect.poll(() => apiOf(field).get('queues/%2F/readings')).toMatchObject({ messages: 41 });
  expect(await apiOf(field).get('/metrics')).toContain('oigy_messages_delivered_total 0');
});

test("a link's bytes outlast its gateway, and a restart of the whole site", async () => {
  const cluster = await startSites(['field1', 'field2', 'centre1']);
  const centre = cluster.broker('centre1');
  await expect.poll(() => linkAt(cluster.broker('field1'))).toMatchObject({ state: 'up' });
  const gateway = cluster.broker((await linkAt(cluster.broker('field1'))).gateway);
  const other = cluster.broker(gateway.name === 'field1' ? 'field2' : 'field1');
  await declareAt(centre, other, 'readings');
  await fill(await channelTo(other.amqpUrl), 'readings', noise(30));
  await expect.poll(() => monthAt(other)).toBeGreaterThan(300_000);

  await gateway.kill();
  await expect.poll(() => linkAt(other)).toMatchObject({ state: 'up', gateway: other.name });
  await fill(await channelTo(other.amqpUrl), 'readings', noise(30));
  await expect.poll(() => monthAt(other)).toBeGreaterThan(600_000);

  await centre.kill();
  await other.terminate();
  await other.start();
  expect(await monthAt(other)).toBeGreaterThan(600_000);
  await gateway.start();
  await expect.poll(() => monthAt(gateway)).toBeGreaterThan(600_000);
});

test('a budget warns, then holds messages back at both ends until it is raised', async () => {
  const flags = { field1: ['--link-budget', '1MB'] };
  const [field, centre] = (await startSites(['field1', 'centre1'], flags)).brokers;
  await declareAt(centre, field, 'readings');
  const channel = await channelTo(field.amqpUrl);
  let sent = 0;
  const sendOneMore = async () => {
    await fill(channel, 'readings', noise(1));
    sent++;
    return reasonsAt(field);
  };
  await expect.poll(sendOneMore).toEqual(['budget_near']);
  await expect.poll(sendOneMore).toEqual(['budget_spent']);
  await expect.poll(() => reasonsAt(centre)).toEqual(['budget_spent']);
  expect(field.timesLogged('a link has used 80% of its monthly budget')).toBe(1);

  await fill(channel, 'readings', noise(10));
  // A declare is control traffic. Once it has crossed, the messages before it have had their chance.
  await declareAt(field, centre, 'later');
  expect((await linkAt(field)).waiting.messages).toBeGreaterThanOrEqual(10);
  expect((await command(field, 'links')).stdout).toMatch(/budget used up .*% of 1\.0 MB/);

  await field.terminate();
  flags.field1 = ['--link-budget', '5MB'];
  await field.start();
  await expect.poll(() => apiOf(centre).get('queues/%2F/readings')).toMatchObject({ messages: sent + 10 });
  await expect.poll(() => reasonsAt(field)).toEqual([]);
});

test('monitoring neither fills a far link nor waits for it, and says what is old', async () => {
  const cluster = await startSites(['field1', 'centre1'], {}, [['field1', 'centre1']]);
  const [field, centre] = cluster.brokers;
  const api = apiOf(field);
  await declareAt(centre, field, 'readings');
  const contract = { 'x-qos-class': 'best-effort', 'x-qos-deadline': 1000 };
  const channel = await channelTo(centre.amqpUrl);
  await declareAt(field, centre, 'live');
  await channel.consume('live', () => {}, { arguments: contract });
  await expect.poll(() => api.get('subscriptions')).toMatchObject([{ node: 'centre1', delivered: null }]);
  const readings = async (query = '') => (await api.get(`queues?name=readings${query}`))[0];
  const routes = [
    'overview',
    'nodes',
    'queues',
    'connections',
    'consumers',
    'topology',
    'links',
    'subscriptions',
    'health',
    'health/checks/alarms',
    '/metrics',
  ];
  const lookAtAll = () => Promise.all(routes.map((route) => api.get(route)));
  await lookAtAll();
  await expect.poll(readings).toMatchObject({ messages: 0 });
  await fill(channel, 'readings', numbered(3));

  const before = await monthAt(field);
  for (let round = 0; round < 200; round++) await lookAtAll();
  await expect.poll(async () => (await readings()).figures_age_ms).toBeGreaterThan(2000);
  expect((await monthAt(field)) - before).toBeLessThan(20_000);
  expect((await command(field, 'queues')).stderr).toMatch(/up to \d+ s old: --fresh/);
  expect(await readings('&fresh=true')).toMatchObject({ messages: 3, figures_age_ms: 0 });
  expect(await command(field, 'subscriptions', '--fresh')).toMatchObject({ status: 0, stderr: '' });
  expect((await api.call('GET', 'queues?fresh=yes')).status).toBe(400);

  // A request that waited for the silent link would return only when that is given up.
  cluster.network.shape('field1', 'centre1', { cut: true });
  await lookAtAll();
  expect(await readings()).toMatchObject({ state: 'running', messages: 3 });
});

test("a mobile broker's absence degrades nothing", async () => {
  const cluster = await startSites(['field1', 'boat1'], { boat1: ['--mobile'] });
  const [field, boat] = cluster.brokers;
  await declareAt(boat, field, 'orders');
  await expect.poll(() => linkAt(field)).toMatchObject({ state: 'up' });
  await boat.kill();
  await expect.poll(() => linkAt(field)).toMatchObject({ state: 'away' });
  expect(await reasonsAt(field)).toEqual([]);
  expect(await apiOf(field).get('queues')).toMatchObject([{ name: 'orders', state: 'away' }]);
  expect(await command(field, 'status')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^boat1 +away/m),
  });
  expect(await command(field, 'doctor', '--data', field.directory)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('it is away, as expected'),
  });
});

test('the doctor suggests subnets for a thin link inside one', async () => {
  const cluster = await startCluster({
    names: ['a', 'b'],
    links: [['a', 'b']],
    conditions: { delayMs: 200, bytesPerSecond: 8000 },
  });
  const [a] = cluster.brokers;
  await expect.poll(() => linkAt(a)).toMatchObject({ name: 'b', between_sites: false, thin: true });
  expect((await command(a, 'doctor', '--data', a.directory)).stdout).toMatch(/from a to b is thin.*--subnet/);
});

test('x-site and the policy key site place a queue, and survive an export', async () => {
  const [field, centre] = (await startSites(['field1', 'centre1'])).brokers;
  const api = apiOf(field);
  const placed = async (name) => (await api.get(`queues?name=${name}`))[0];
  expect((await command(field, 'queues', 'declare', 'argued', '--arg', 'x-site=centre')).status).toBe(0);
  await declareAt(field, centre, 'ruled');
  expect(await placed('ruled')).toMatchObject({ site: 'field', node: 'field1', far: false });
  await api.put('policies/%2F/to-centre', { pattern: '^ruled', definition: { site: 'centre' } });
  for (const name of ['argued', 'ruled']) {
    await expect.poll(() => placed(name)).toMatchObject({ site: 'centre', node: 'centre1', far: true });
    expect((await command(field, 'move', name, 'field1')).stderr).toContain('not at the site centre');
  }
  expect((await api.call('PUT', 'policies/%2F/bad', { pattern: '', definition: { site: 7 } })).status).toBe(
    400,
  );

  const file = await api.get('definitions');
  for (const path of ['queues/%2F/argued', 'queues/%2F/ruled', 'policies/%2F/to-centre'])
    await api.delete(path);
  expect(await api.post('definitions', file)).toMatchObject({ left_out: [] });
  for (const name of ['argued', 'ruled'])
    await expect.poll(() => placed(name)).toMatchObject({ site: 'centre', node: 'centre1' });
});
