/** What the workload's clients notice, in each protocol. */
import { describe, expect, test } from 'vitest';
import { receive } from '../../../bench/load/connections.ts';
import { queue, singleBroker, workloadOn } from './rig.ts';

describe.each(['0-9-1', '1.0'])('over AMQP %s', (protocol) => {
  test('dropped clients are reported', async () => {
    const broker = await singleBroker();
    const workload = await workloadOn(broker, protocol);
    await broker.stop();
    await expect(workload.advance(1000)).rejects.toThrow('was dropped');
    expect((await workload.finish()).dropped).toEqual([
      expect.stringContaining('the publisher was dropped'),
      expect.stringContaining('the consumer was dropped'),
    ]);
  });

  test('a redelivery is told from a first delivery', async () => {
    const { amqpUrl: url, channel } = await singleBroker();
    channel.sendToQueue(queue, Buffer.from('again'));
    await channel.waitForConfirms();
    const seen = [];
    const onMessage = (body, redelivered) => seen.push([String(body), redelivered]);
    for (const times of [1, 2]) {
      const consumer = await receive(protocol, { url, queue, prefetch: 1, onMessage });
      await expect.poll(() => seen.length).toBe(times);
      await consumer.close();
    }
    expect(seen).toEqual([
      ['again', false],
      ['again', true],
    ]);
  });
});
