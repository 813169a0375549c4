/** Spaces through single faults in the simulator, one scripted case each. */
import { expect, test } from 'vitest';
import { simulatedSpace } from '../simulated.ts';
import { INTEGER } from '../support.ts';

test('waits and a transaction go on at the next home, and watchers are told that they may have missed events', async () => {
  const s = await simulatedSpace(1);
  const [home, ...others] = s.world.brokers;
  const [origin] = others;
  await s.finish(s.at(origin, 'write', { tuple: ['job', 1] }));
  const { transaction } = await s.at(origin, 'begin');
  await s.finish(s.at(origin, 'update', { template: ['job', 1], tuple: ['done', 1], transaction }));
  const { cursor } = await s.finish(s.at(origin, 'events'));
  const waits = others.map((broker) => s.at(broker, 'take', { template: ['late'], waitMs: 60_000 }));
  const brief = s.at(origin, 'take', { template: ['job', 1], waitMs: 5000 });
  const watching = s.at(origin, 'events', { cursor, waitMs: 60_000 });
  await s.wait(4990);
  s.faults.losePower(home);
  expect(await s.finish(brief, 4000)).toEqual({ tuple: null });
  expect(await s.finish(watching, 1000)).toMatchObject({ events: [], missed: true });
  await s.finish(s.at(origin, 'write', { tuples: [['late'], ['late']] }));
  expect(await s.finish(Promise.all(waits), 1000)).toEqual([{ tuple: ['late'] }, { tuple: ['late'] }]);
  await s.finish(s.at(origin, 'commit', { transaction }));
  expect(await s.finish(s.at(origin, 'scan'))).toEqual({ tuples: [['done', 1]] });
});

test('a transaction whose broker is cut off loses its takes, and then cannot commit', async () => {
  const s = await simulatedSpace(2);
  const [home] = s.holders();
  const origin = s.world.brokers.find((broker) => !s.holders().includes(broker));
  await s.finish(s.at(home, 'write', { tuple: ['job'] }));
  const { transaction } = await s.at(origin, 'begin');
  await s.finish(s.at(origin, 'update', { template: ['job'], tuple: ['done'], transaction }));
  const heal = s.faults.split([origin]);
  expect(await s.finish(s.at(home, 'take', { template: ['job'], waitMs: 20_000 }))).toEqual({
    tuple: ['job'],
  });
  heal();
  await s.wait(5000);
  await expect(s.finish(s.at(origin, 'commit', { transaction }))).rejects.toMatchObject({
    problem: 'conflict',
  });
  expect(await s.finish(s.at(home, 'scan'))).toEqual({ tuples: [] });
});

test('a home in the minority writes and reads but gives nothing away, not even a take that it had begun', async () => {
  const s = await simulatedSpace(3);
  const [home, standby] = s.holders();
  await s.finish(s.at(home, 'write', { tuples: [['job', 1], ['other']] }));
  const heal = s.faults.split([home]);
  const begun = s.at(home, 'take', { template: ['job', INTEGER] });
  const waiting = s.at(home, 'take', { template: ['island'], waitMs: 60_000 });
  await s.wait(10_000);
  await s.finish(s.at(home, 'write', { tuple: ['island'] }));
  expect(await s.finish(s.at(home, 'read', { template: ['island'] }))).toEqual({ tuple: ['island'] });
  await expect(s.finish(s.at(home, 'take', { template: ['other'] }))).rejects.toThrow('the space is paused');
  expect(await s.finish(s.at(standby, 'take', { template: ['job', INTEGER] }))).toEqual({
    tuple: ['job', 1],
  });
  heal();
  expect(await s.finish(Promise.all([begun, waiting]))).toEqual([{ tuple: null }, { tuple: ['island'] }]);
  await s.wait(2000);
  expect(await s.finish(s.at(home, 'scan'))).toEqual({ tuples: [['other']] });
});

test('an answer is remembered for five minutes, also through a restart of all, and then its intent is gone', async () => {
  const s = await simulatedSpace(4, 1);
  const [broker] = s.world.brokers;
  const take = () => s.finish(s.anywhere('take', { template: [INTEGER], requestId: 'r' }));
  await s.finish(s.at(broker, 'write', { tuples: [[1], [2]] }));
  await s.finish(s.at(broker, 'write', { tuple: ['expires'], ttlMs: 200_000 }));
  expect(await take()).toEqual({ tuple: [1] });
  s.faults.crash(broker)();
  await s.wait(290_000);
  expect(await take()).toEqual({ tuple: [1] });
  await s.wait(20_000);
  expect(s.heldAt(broker)).toBe(1);
  expect(await take()).toEqual({ tuple: [2] });
});

test('a tuple is put back if its taker has gone, or has been told that there is no answer', async () => {
  const s = await simulatedSpace(5, 2);
  const [home, standby] = s.holders();
  const take = (signal) => s.at(home, 'take', { template: ['job'] }, signal);
  await s.finish(s.at(home, 'write', { tuple: ['job'] }));
  const leaving = new AbortController();
  const unheard = take(leaving.signal);
  leaving.abort();
  expect(await s.finish(unheard)).toEqual({ tuple: null });
  // This one goes while its take is being stored.
  const later = new AbortController();
  const stored = take(later.signal);
  while (s.heldAt(home) === 1) await s.wait(0.05);
  later.abort();
  expect(await s.finish(stored)).toEqual({ tuple: ['job'] });
  await s.wait(1000);

  const restart = s.faults.losePower(standby);
  await expect(s.finish(take())).rejects.toThrow("didn't answer in time");
  restart();
  await s.wait(60_000);
  expect(await s.finish(s.at(standby, 'scan'))).toEqual({ tuples: [['job']] });
});

test.for([
  [1, 'home'],
  [2, 'home'],
  [2, 'standby'],
  [3, 'home'],
  [3, 'standby'],
])('with %i brokers, tuples are taken and put back while the %s is low on disk', async ([brokers, role]) => {
  const s = await simulatedSpace(7, brokers);
  const sick = s.holders()[role === 'home' ? 0 : 1];
  const tuples = Array.from({ length: 8 }, (_, at) => [at, 'x'.repeat(100_000)]);
  await s.finish(s.at(sick, 'write', { tuples }));
  s.faults.fillDisk(sick, sick.minFreeDiskBytes / 2);
  while (!sick.run.alarm.isOn) await s.wait(10);
  const healthy = s.world.brokers.find((broker) => broker !== sick);
  if (brokers === 3) await s.finish(s.at(healthy, 'write', { tuples: [['a'], ['b']] }), 10_000);
  const cancelled = { template: [7, { $type: 'string' }], requestId: 'cancelled' };
  for (const op of ['take', 'cancel']) await s.finish(s.at(sick, op, cancelled), 1000);
  for (const tuple of tuples) {
    const body = { template: [tuple[0], { $type: 'string' }], requestId: `take ${tuple[0]}` };
    expect(await s.finish(s.at(sick, 'take', body), 1000)).toEqual({ tuple });
  }
});

test('a take that only a dead home had heard of removes nothing when that home returns', async () => {
  const s = await simulatedSpace(6);
  const [home, standby] = s.holders();
  await s.finish(s.at(home, 'write', { tuples: [['job'], ['counter', 0]] }));
  const heal = s.faults.split([home]);
  const update = { template: ['counter', 0], tuple: ['counter', 1], requestId: 'r' };
  for (const unanswered of [s.at(home, 'take', { template: ['job'] }), s.at(home, 'update', update)])
    unanswered.catch(() => {});
  await s.wait(50);
  home.kill();
  expect(await s.finish(s.at(standby, 'update', update))).toEqual({ tuple: ['counter', 0] });
  heal();
  home.start();
  await s.wait(10_000);
  // Nor does the next home act on it.
  s.faults.drain(s.holders()[0]);
  await s.wait(10_000);
  expect(await s.finish(s.at(home, 'scan'))).toEqual({ tuples: [['job'], ['counter', 1]] });
});
