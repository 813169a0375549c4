import { expect, test, vi } from 'vitest';
import { run } from '../../../../app/cli/index.ts';
import { apiOf } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo } from '../../../support/clients.ts';
import { roundRobin } from './index.ts';

test('bindings take turns by weight, and the route, metric and command count the messages', async () => {
  const [broker] = await startTestBrokers(1, {}, [roundRobin]);
  const channel = await channelTo(broker.amqpUrl);
  await channel.assertExchange('work', 'x-round-robin');
  const publish = (n: number) => channel.publish('work', '', Buffer.from(String(n)));
  const drain = async (queue: string): Promise<number[]> => {
    const message = await channel.get(queue, { noAck: true });
    return message ? [Number(message.content.toString()), ...(await drain(queue))] : [];
  };

  // With no bindings yet, this one is neither routed nor counted.
  publish(0);
  await channel.waitForConfirms();

  await channel.assertQueue('light');
  await channel.assertQueue('heavy');
  await channel.bindQueue('light', 'work', '');
  await channel.bindQueue('heavy', 'work', '', { weight: 3 });
  for (let n = 1; n <= 8; n++) publish(n);
  await channel.waitForConfirms();
  expect(await drain('light')).toEqual([1, 5]);
  expect(await drain('heavy')).toEqual([2, 3, 4, 6, 7, 8]);

  await channel.unbindQueue('light', 'work', '');
  publish(9);
  await channel.waitForConfirms();
  expect(await drain('heavy')).toEqual([9]);

  expect(await apiOf(broker).get('round-robin')).toEqual({ routed: 9 });
  expect(await apiOf(broker).get('/metrics')).toMatch(/^oigy_round_robin_routed_total(\{.*\})? 9$/m);

  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    expect(await run(['round-robin', '--http', new URL(broker.httpUrl).host], 'oigy', [roundRobin])).toBe(0);
    expect(write).toHaveBeenCalledWith('Messages routed: 9\n');
  } finally {
    write.mockRestore();
  }
});

test('a weight must be a whole number from 1 to 10', async () => {
  const [broker] = await startTestBrokers(1, {}, [roundRobin]);
  const channel = await channelTo(broker.amqpUrl);
  await channel.assertExchange('work', 'x-round-robin');
  await channel.assertQueue('jobs');
  await channel.bindQueue('jobs', 'work', '', { weight: 1 });
  await channel.bindQueue('jobs', 'work', '', { weight: 10 });

  for (const weight of [0, 11, -1, 2.5, '3', true, null]) {
    // A refusal closes its channel.
    const refused = await channelTo(broker.amqpUrl);
    await expect(refused.bindQueue('jobs', 'work', '', { weight })).rejects.toThrow(
      /PRECONDITION_FAILED.*weight must be a whole number from 1 to 10/,
    );
  }
});

test('a broker without the feature refuses the exchange type', async () => {
  const [broker] = await startTestBrokers(1, {}, []);
  const channel = await channelTo(broker.amqpUrl);
  await expect(channel.assertExchange('work', 'x-round-robin')).rejects.toThrow(
    /exchange type.*x-round-robin/,
  );
});
