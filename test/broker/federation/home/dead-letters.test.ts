import { expect, test } from 'vitest';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

test('a reject that is repeated while its dead letter is unconfirmed gives no second letter without a flag', async () => {
  const s = await stage({ brokers: 3 });
  const queue = { ...QUEUES.mortal, arguments: { ...QUEUES.mortal.arguments, 'x-message-ttl': 60_000 } };
  await s.declare(s.brokers[0], queue);
  const [home, standby] = s.holders(s.brokers[0], queue.name);
  const client = s.brokers.find((broker) => broker !== home && broker !== standby)!;
  const [sent] = await s.confirmed(home, queue, 1);
  const { delivery } = (await s.finish(s.proxy(client, queue.name).get()))!;
  s.faults.stallDisk(home, 4000);
  delivery.reject();
  await s.wait(50);
  const heal = s.faults.split([client]);
  await s.until('the flow has ended', () => !home.run!.topology.reachable(client.id));
  heal();
  await s.wait(10_000);
  await s.settle();
  expect(sent.unflagged).toEqual(['backlog']);
});
