import { expect, test } from 'vitest';
import { Replication } from '../../../../broker/federation/home/replication.ts';
import { isCollected } from '../../../support/garbage.ts';

test('a home that has stopped lets go of its unconfirmed messages, so that they keep no alarm on', async () => {
  const parts = { scheduler: { batch: () => () => {} } };
  const placement = { home: 'a', holders: ['a', 'b'], epoch: 1, revision: 1 };
  const replication = new Replication(parts, { hold() {} }, placement, {}, false);
  const put = new WeakRef({ type: 'put' });
  replication.put(put.deref()!);
  expect(await isCollected(put)).toBe(false);
  replication.stop();
  expect([await isCollected(put), replication.placement]).toEqual([true, placement]);
});
