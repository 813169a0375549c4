import { expect, test } from 'vitest';
import { ClientConsumer } from '../../../../broker/core/consume/consumer.ts';

test('a consumer whose queue is deleted as it starts is not listed', async () => {
  const live = new Set();
  const consumer = new ClientConsumer({ kind: 'queue', vhost: '/', name: 'q' }, { cancelled() {} }, live);
  const started = consumer.start({ consume: async () => ({}) }, { exclusive: false, priority: 0 }, false);
  consumer.cancelled();
  await started;
  expect(live.size).toBe(0);
});
