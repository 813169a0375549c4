import { expect, test } from 'vitest';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';
import { BULK, KIB, MOST_BYTES_AHEAD } from './urgent.ts';

test.each([true, false])(
  'a confirm passes a flood on both holders only if it is urgent: %s',
  async (isUrgent) => {
    const s = await stage({ brokers: 2, segmentBytes: 8192 * KIB });
    const [home] = s.brokers;
    const alerts = { ...QUEUES.jobs, name: 'alerts' };
    for (const queue of [QUEUES.jobs, alerts]) await s.declare(home, queue);
    for (const { disk, run } of s.brokers) {
      if (isUrgent) run!.store.expedite(s.record(home, 'alerts')!.key);
      disk.syncMs = 50;
      disk.stall(1000);
    }
    for (let sent = 0; sent < 120; sent++) {
      const { message, name } = s.audit.publish(home.run!, QUEUES.jobs, true);
      Object.assign(message, { body: Buffer.from(name.padEnd(BULK.bytes)) });
      s.proxy(home, 'jobs').publish(message, undefined);
    }
    await s.wait(900);
    const [alert] = s.send(home, alerts, 1);
    await s.world.scheduler.until(() => alert.confirmed, 20_000);
    expect(alert.confirmed).toBe(true);
    const passed = s.brokers.map(({ disk }) => disk.counts.bytesWritten < 2 * MOST_BYTES_AHEAD);
    expect(passed).toEqual([isUrgent, isUrgent]);
  },
);
