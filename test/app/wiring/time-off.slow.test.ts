/** Everything that has a TTL, through a real broker that is off for an hour by its wall clock. */
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadSettings } from '../../../app/settings/index.ts';
import { startBroker } from '../../../app/wiring/broker.ts';
import { silentLog } from '../../../runtime/index.ts';
import { channelTo } from '../../support/clients.ts';
import { apiOf } from '../../support/api.ts';
import { temporaryDirectory } from '../../support/directory.ts';

const HOUR = 3_600_000;
const TTLS = { stale: HOUR / 2, good: 2 * HOUR };

async function startOn(data: string) {
  const broker = await startBroker(
    await loadSettings({ amqp: '0', http: '0', listen: '0', data }, {}),
    silentLog,
  );
  onTestFinished(() => broker.close());
  const channel = await channelTo(`amqp://127.0.0.1:${broker.amqp.port}`);
  return { broker, channel, api: apiOf({ httpUrl: `http://127.0.0.1:${broker.http.port}` }) };
}

type Running = Awaited<ReturnType<typeof startOn>>;

async function stock({ channel, api }: Running) {
  await channel.assertQueue('own');
  for (const [name, ttlMs] of Object.entries(TTLS)) {
    await channel.assertQueue(`queue.${name}`, { messageTtl: ttlMs });
    await channel.assertExchange(name, 'topic', { arguments: { 'x-retain': 1, 'x-retain-ms': ttlMs } });
    channel.sendToQueue('own', Buffer.from(name), { persistent: true, expiration: ttlMs });
    channel.sendToQueue(`queue.${name}`, Buffer.from(name), { persistent: true });
    channel.publish(name, 'key', Buffer.from(name), { persistent: true });
    await api.post('spaces/jobs/write', { tuple: [name], ttlMs });
  }
  await channel.waitForConfirms();
}

async function countsIn({ channel, api }: Running) {
  const count = async (queue: string) => (await channel.checkQueue(queue)).messageCount;
  const { queue: replay } = await channel.assertQueue('', { exclusive: true });
  for (const name of Object.keys(TTLS)) await channel.bindQueue(replay, name, '#', { 'x-replay': true });
  return {
    ownTtl: await count('own'),
    queueTtl: (await count('queue.stale')) + (await count('queue.good')),
    retained: await count(replay),
    tuples: (await api.post('spaces/jobs/scan', {})).tuples.length,
  };
}

const each = (count: number) => ({ ownTtl: count, queueTtl: count, retained: count, tuples: count });

test.each([
  ['is right at the start', false],
  ['starts in 1970, and is set later', true],
])('what expired while the broker was off is gone, if the clock %s', async (_, isLate) => {
  const data = temporaryDirectory();
  const before = await startOn(data);
  await stock(before);
  await before.broker.close();

  const trueNow = Date.now;
  let errorMs = isLate ? -trueNow() : 0;
  const now = vi.spyOn(Date, 'now').mockImplementation(() => trueNow() + HOUR + errorMs);
  onTestFinished(() => now.mockRestore());
  const after = await startOn(data);
  expect(await countsIn(after)).toEqual(each(isLate ? 2 : 1));
  errorMs = 0;
  await expect.poll(() => countsIn(after), { interval: 300 }).toEqual(each(1));
  expect((await after.channel.get('own')).content.toString()).toBe('good');
});
