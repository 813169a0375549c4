import { expect, test } from 'vitest';
import { apiOf } from '../../support/api.ts';
import { startTestBrokers } from '../../support/brokers.ts';

const brokers = await startTestBrokers(3);
const [a, b] = brokers;
const api = apiOf(a);

test('health names what is wrong as brokers go, and stays 200', async () => {
  const health = () => apiOf(a, ':').get('health');
  const kinds = async () => (await health()).reasons?.map(({ kind }) => kind);
  await api.put('queues/%2F/kept', { durable: true });
  await expect.poll(health).toEqual({ status: 'ok' });
  await brokers[2].stop();
  await expect.poll(kinds).toContain('brokers_down');
  await b.stop();
  await expect.poll(kinds).toEqual(expect.arrayContaining(['island', 'too_few_copies']));
  await expect.poll(() => api.get('queues/%2F/kept')).toMatchObject({ online: ['a'], copies: 2 });
  expect(await api.get('nodes/b')).not.toHaveProperty('uptime');
});

test('a broker that is low on disk is degraded, fails the alarm check and refuses publishes', async () => {
  const short = apiOf((await startTestBrokers(1, { 'min-free-disk': '100%' }))[0]);
  expect(await short.get('health')).toMatchObject({ status: 'degraded', reasons: [{ kind: 'low_disk' }] });
  expect(await short.call('GET', 'health/checks/alarms')).toEqual({
    status: 503,
    body: { status: 'failed', reason: 'a is low on disk' },
  });
  expect((await short.call('POST', 'exchanges/%2F/amq.direct/publish', { payload: '' })).status).toBe(503);
});
