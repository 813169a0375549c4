/** Which consumer gets the next message, in the simulator. */
import { expect, test } from 'vitest';
import { encodeTable } from '../../../../broker/codec/amqp091/index.ts';
import { type Delivery } from '../../../../broker/federation/index.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';
import { IDLE_SINK, SHARED } from '../support.ts';

test('the next single active consumer starts with what was on its way to the cancelled one', async () => {
  const s = await stage({ brokers: 2 });
  const [home, remote] = s.brokers;
  const { catalog } = home.run!.federation;
  const table = encodeTable(new Map([['x-single-active-consumer', { type: 't', value: true }]]));
  const definition = { vhost: '/', name: 'jobs', durable: true, autoDelete: false, owner: undefined };
  catalog.declareQueue({ ...definition, arguments: table });
  await s.finish(catalog.flush());
  const sent = await s.confirmed(home, QUEUES.jobs, 10);
  const seen: Buffer[] = [];
  const deliver = (delivery: Delivery) => void seen.push(delivery.message.body);
  const subscribe = (broker: typeof home, credit: number) =>
    s.finish(s.proxy(broker, 'jobs').consume({ ...IDLE_SINK, credit: () => credit, deliver }, SHARED));
  const first = await subscribe(remote, 3);
  (await subscribe(home, 100)).wake();
  s.world.network.setLink(home.id, remote.id, { delayMs: 20, jitterMs: 0 });
  first.wake();
  await s.wait(10);
  await s.finish(first.cancel());
  await s.until('all have come', () => seen.length === 10);
  expect(seen.map(String)).toEqual(sent.map((tracked) => String(tracked.message.body)));
});
