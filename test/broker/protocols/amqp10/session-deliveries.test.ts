import { expect, test } from 'vitest';
import { SessionDeliveries } from '../../../../broker/protocols/amqp10/session-deliveries.ts';

test('ids wrap at 2^32, and a disposition and a window may span the wrap', () => {
  const ids = [];
  const acked = [];
  const output = { full: false, raw() {}, transfer: (_, { id }) => ids.push(id) };
  const deliveries = new SessionDeliveries(output, 0, 512, 4, 2 ** 32 - 2);
  const sender = { handle: 0, presettled: false, defaultAction: 'requeue', wake() {} };
  for (const name of 'abcde')
    deliveries.send(sender, { ack: () => acked.push(name) }, [Buffer.from(name)], 1);
  expect(ids).toEqual([2 ** 32 - 2, 2 ** 32 - 1, 0, 1]);
  deliveries.setWindow(2 ** 32 - 1, 3);
  deliveries.useRoom();
  expect(ids).toHaveLength(4);
  deliveries.setWindow(2 ** 32 - 1, 4);
  deliveries.useRoom();
  expect(ids.at(-1)).toBe(2);
  deliveries.settle(2 ** 32 - 1, 0, 'ack');
  expect(acked).toEqual(['b', 'c']);
  deliveries.settle(2 ** 32 - 1000, 1, 'ack');
  expect(acked).toEqual(['b', 'c', 'a', 'd']);
});
