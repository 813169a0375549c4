/** Confirms while a disk is behind with its writes, in the simulator. */
import { expect, test } from 'vitest';
import { NO_TTL } from '../../../../broker/model/index.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';
import { message } from '../support.ts';

test('a publish is confirmed that reaches a standby just as its disk catches up', async () => {
  const s = await stage({ brokers: 2 });
  const [home, standby] = s.brokers;
  await s.declare(home, QUEUES.jobs);
  standby.disk.stall(2000);
  for (let sent = 0; sent < 60; sent++) {
    s.proxy(home, 'jobs').publish(message(s, NO_TTL, 100_000), undefined);
    await s.wait(10);
  }
  expect(standby.run!.store.congested).toBe(true);
  while (standby.run!.store.congested) await s.wait(0.5);
  home.disk.stall(2000);
  await s.confirmed(home, QUEUES.jobs, 1);
});
