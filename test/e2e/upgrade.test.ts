/** What version 0.1.0 left on the disks of two brokers that were killed, and its backup of one. */
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { restore } from '../../app/backup/index.ts';
import { loadSettings } from '../../app/settings/index.ts';
import { startBroker } from '../../app/wiring/broker.ts';
import { silentLog } from '../../runtime/index.ts';
import { channelTo } from '../support/clients.ts';
import { apiOf, fill } from '../support/api.ts';
import { startTestBrokers } from '../support/brokers.ts';
import { temporaryDirectory } from '../support/directory.ts';

/** Never write these files again: every later version must open them as they are. */
const RELEASED = join(import.meta.dirname, 'federation-1');

const WAYS_BACK = {
  'its directory': async (data: string) => cpSync(join(RELEASED, 'a'), data, { recursive: true }),
  'its backup': (data: string) => restore(join(RELEASED, 'a.backup'), data),
};

async function startBoth(bringBack: (data: string) => Promise<unknown>) {
  const directory = temporaryDirectory();
  await bringBack(join(directory, 'a'));
  cpSync(join(RELEASED, 'b'), join(directory, 'b'), { recursive: true });
  const errors: string[] = [];
  const log = { ...silentLog, error: (_, text) => errors.push(text) };
  const start = async (name: string, port?: number) => {
    const settings = { name, data: join(directory, name), amqp: '0', http: '0', listen: '0', join: port };
    const broker = await startBroker(await loadSettings(settings, {}), log);
    onTestFinished(() => broker.close());
    return broker;
  };
  const a = await start('a');
  await start('b', a.listen[0].port);
  const httpUrl = `http://127.0.0.1:${a.http.port}`;
  await expect.poll(() => apiOf({ httpUrl }).get('health')).toEqual({ status: 'ok' });
  return { httpUrl, errors, channel: await channelTo(`amqp://127.0.0.1:${a.amqp.port}`) };
}

async function takeAll(channel, queue: string) {
  const texts: string[] = [];
  for (let next = await channel.get(queue); next; next = await channel.get(queue))
    texts.push(next.content.toString());
  return texts;
}

test.each(Object.keys(WAYS_BACK))(
  'a federation is whole after an upgrade, with one broker from %s',
  async (way) => {
    const { httpUrl, errors, channel } = await startBoth(WAYS_BACK[way]);
    const api = apiOf({ httpUrl });
    expect(await apiOf({ httpUrl }, 'ada:lovelace').get('nodes')).toMatchObject([
      { name: 'a' },
      { name: 'b' },
    ]);
    expect(await api.get('permissions/site/ada')).toMatchObject({ write: '^$', read: '^orders$' });
    expect(await api.post('spaces/jobs/scan', {})).toMatchObject({ tuples: [['job', 2]] });
    expect((await api.call('GET', 'queues/%2F/gone')).status).toBe(404);

    await fill(channel, 'capped', ['4']);
    channel.nack(await channel.get('work'), false, false);
    for (const site of ['north', 'south'])
      channel.publish('front', '', Buffer.from(site), { headers: { site } });
    await channel.bindQueue('sorted', 'state', 'ventil.späť', { 'x-replay': true });
    await channel.waitForConfirms();
    await expect.poll(() => channel.checkQueue('dead')).toMatchObject({ messageCount: 2 });
    expect(await channel.get('quorum')).toMatchObject({
      content: Buffer.from('returned'),
      properties: { headers: { 'x-delivery-count': 1 } },
    });
    const contents = {
      early: ['before the checkpoint', 'copied'],
      blind: ['copied'],
      capped: ['3', '4'],
      dead: ['rejected', 'waiting'],
      quorum: ['fresh'],
      timed: ['in time'],
    };
    for (const [queue, texts] of Object.entries(contents))
      expect(await takeAll(channel, queue)).toEqual(texts);
    expect((await takeAll(channel, 'sorted')).sort()).toEqual(['latest', 'north']);

    const alerts: string[] = [];
    await channel.consume('alerts', ({ content }) => alerts.push(content.toString()), { noAck: true });
    await expect.poll(() => alerts).toEqual(['alert']);
    expect(await api.get('subscriptions')).toMatchObject([
      { queue: 'alerts', contract: { class: 'soft', deadline_ms: 500 } },
    ]);

    // The bridges' other broker has never answered, so the outgoing one still has its backlog.
    const source = { exchange: 'amq.topic', routing_key: ['readings.#'] };
    expect(await api.get('bridges')).toMatchObject([
      { name: 'down', state: 'waiting', source: { protocol: '1.0', queue: 'orders' } },
      { name: 'up', state: 'waiting', source, target: { queue: 'arrived' }, prefetch: 7 },
    ]);
    channel.publish('amq.topic', 'readings.pump', Buffer.from('three'));
    await channel.waitForConfirms();
    const [centre] = await startTestBrokers(1);
    await api.put('bridges/%2F/up', { source, target: { url: centre.amqpUrl, queue: 'arrived' } });
    const there = await channelTo(centre.amqpUrl);
    await expect.poll(() => there.assertQueue('arrived')).toMatchObject({ messageCount: 3 });
    expect(await takeAll(there, 'arrived')).toEqual(['one', 'two', 'three']);
    expect(errors).toEqual([]);
  },
);
