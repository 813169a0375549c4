/** The limit on the number of a broker's subscriptions, in the simulator. */
import { expect, test } from 'vitest';
import { ALERT, hard, rig, THIN } from '../rig.ts';

test("best-effort subscriptions with a deadline are limited, and don't crowd out a hard one", async () => {
  const r = await rig({ brokers: 1 }, THIN);
  const [a] = r.brokers;
  for (const name of ['p', 'q']) await r.declare(a, name);
  const timed = hard(0, 100, { class: 'best-effort' });
  await r.finish(Promise.all(Array.from({ length: 256 }, () => r.request(a, 'p', timed))));
  await expect(r.subscribe(a, 'p', timed)).rejects.toThrow('has 256 best-effort subscriptions');
  await r.subscribe(a, 'q', ALERT);
});
