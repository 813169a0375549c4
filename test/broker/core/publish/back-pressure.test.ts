import { expect, test } from 'vitest';
import { BackPressure } from '../../../../broker/core/publish/back-pressure.ts';

test('a publisher resumes when the queues of its own publish have room', () => {
  const backPressure = new BackPressure({ defer: (run) => run() });
  const [earlier, a, b, later] = [0, 1, 2, 3].map(() => ({
    whenRoom(resume) {
      this.makeRoom = resume;
    },
  }));
  let resumed = 0;
  backPressure.pause([earlier, a]);
  backPressure.pause([a, b]);
  backPressure.whenRelieved(() => resumed++);
  backPressure.pause([later]);
  a.makeRoom();
  expect(resumed).toBe(0);
  b.makeRoom();
  expect(resumed).toBe(1);
});

test('a stuck queue is asked for room once, and keeps nothing of the clients that have gone', async () => {
  const asks = [];
  const queue = { whenRoom: (resume) => asks.push(resume) };
  const federation = { overHardLimit: ([record]) => record, queue: () => queue };
  const resumed = [];
  const [gone, staying] = ['gone', 'staying'].map((name) => {
    const backPressure = new BackPressure({ defer: (run) => run() }, federation);
    backPressure.pause([queue]);
    backPressure.whenRelieved(() => resumed.push(name));
    return { backPressure, heldBack: backPressure.holdBack([{}], 1) };
  });
  expect(asks).toHaveLength(1);
  gone.backPressure.abandon();
  gone.backPressure.close();
  await gone.heldBack;
  asks[0]();
  await staying.heldBack;
  expect(resumed).toEqual(['staying']);
});
