import { expect, test } from 'vitest';
import { sleep } from '../../../runtime/index.ts';
import { simulatedSpace } from './simulated.ts';
import { ANY, INTEGER } from './support.ts';

const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const sorted = (numbers) => numbers.toSorted((a, b) => a - b);
/** SPACE_SEEDS=500 runs more. */
const SEEDS = upTo(Number(process.env.SPACE_SEEDS ?? 2));

/** Clients that write in pairs, take, count up, and turn jobs into results, until `isOver`. */
function startClients(s, done, isOver) {
  const change = (op, body) => s.anywhere(op, { ...body, requestId: `r${done.requests++}` });
  const write = async () => {
    const pair = [done.written.length, done.written.length + 1];
    done.written.push(...pair);
    await change('write', { tuples: pair.map((job) => ['job', job]) });
  };
  const take = async () => {
    const { tuple } = await change('take', { template: ['job', INTEGER], waitMs: 50 });
    if (tuple !== null) done.taken.push(tuple[1]);
  };
  const countUp = async () => {
    const { tuple } = await s.anywhere('read', { template: ['counter', INTEGER] });
    // A side without a holder finds the space empty.
    if (tuple === null) return;
    const { tuple: old } = await change('update', { template: tuple, tuple: ['counter', tuple[1] + 1] });
    if (old !== null) done.counted++;
  };
  const work = async () => {
    const broker = s.world.pick(s.world.brokers);
    try {
      const { transaction } = await s.at(broker, 'begin', { leaseMs: 3000 });
      const { tuple } = await s.at(broker, 'take', { template: ['job', INTEGER], waitMs: 50, transaction });
      if (tuple !== null) await s.at(broker, 'write', { tuple: ['result', tuple[1]], transaction });
      await s.at(broker, s.world.chance(0.2) ? 'abort' : 'commit', { transaction });
    } catch (error) {
      if (!['unavailable', 'not_found', 'conflict'].includes(error.problem)) throw error;
    }
  };
  const loops = [write, write, take, take, countUp, countUp, work, work].map(async (step) => {
    while (!isOver()) await step().then(() => sleep(s.world.scheduler, s.world.between(0, 4)));
  });
  return Promise.all(loops);
}

/** Runs the clients through a few faults, one at a time. Gives where each job ended, and the counters. */
async function through(seed, brokers, strike) {
  const s = await simulatedSpace(seed, brokers);
  const done = { written: [], taken: [], counted: 0, requests: 0 };
  await s.finish(s.anywhere('write', { tuple: ['counter', 0] }));
  for (let round = 0; round < 4; round++) {
    let isOver = false;
    const clients = startClients(s, done, () => isOver);
    await s.wait(s.world.between(30, 90));
    const mend = strike(s, s.world.chance(0.75) ? s.holders()[0] : s.world.pick(s.world.brokers));
    await s.wait(s.world.pick([1, 60]));
    isOver = true;
    await s.wait(s.world.pick([0, 3000]));
    mend();
    await s.finish(clients);
    await s.wait(5000);
  }
  const left = async (kind) =>
    (await s.finish(s.anywhere('scan', { template: [kind, ANY] }))).tuples.map(([, value]) => value);
  const results = await left('result');
  expect(Math.min(done.taken.length, results.length, done.counted)).toBeGreaterThan(0);
  return {
    ...done,
    jobs: sorted([...done.taken, ...results, ...(await left('job'))]),
    counters: await left('counter'),
  };
}

test.for(SEEDS)('every change is made whole and once while brokers die in turn (seed %i)', async (seed) => {
  const die = (s, victim) => s.faults[s.world.pick(['crash', 'crash', 'losePower', 'drain'])](victim);
  const { jobs, written, counters, counted } = await through(seed, 3, die);
  expect(jobs).toEqual(written);
  expect(counters).toEqual([counted]);
});

test.for(SEEDS)(
  'no tuple is lost while brokers freeze, are cut off or are wrongly replaced (seed %i)',
  async (seed) => {
    const strike = ({ world, faults }, victim) =>
      world.pick([
        () => faults.freeze(victim),
        () => faults.split([victim]),
        () => faults.flap([victim]),
        () => faults.suspect(world.pick(world.brokers.filter((other) => other !== victim)), victim),
      ])();
    const { jobs, written, counters } = await through(seed, seed % 2 === 0 ? 3 : 5, strike);
    expect([...new Set(jobs)]).toEqual(written);
    expect(counters).not.toEqual([]);
  },
);

test.for(SEEDS.slice(0, SEEDS.length / 2))(
  'no tuple is lost even when all holders are cut off (seed %i)',
  async (seed) => {
    const { jobs, written } = await through(seed, 5, ({ faults, holders }) => faults.split(holders()));
    expect([...new Set(jobs)]).toEqual(written);
  },
);

test.for([
  ['with ids lose nothing when the holders are', true, true],
  ['without ids lose nothing when the holders are', true, false],
  ['without ids lose nothing when their broker is', false, false],
])('takes %s cut off', async ([, hasMajority, hasIds]) => {
  const s = await simulatedSpace(7, hasMajority ? 5 : 3);
  const door = s.world.brokers.find((broker) => !s.holders().includes(broker));
  const jobs = upTo(60);
  await s.finish(s.at(door, 'write', { tuples: jobs.map((job) => [job]) }));
  // One each millisecond, so that the cut finds a take at every step.
  const takes = [];
  for (const job of jobs) {
    const body = { template: [job], requestId: hasIds ? `r${job}` : undefined };
    takes.push(s.at(door, 'take', body).catch(() => ({ tuple: null })));
    await s.wait(1);
  }
  const heal = s.faults.split(hasMajority ? s.holders() : [door]);
  const taken = (await s.finish(Promise.all(takes))).flatMap(({ tuple }) => tuple ?? []);
  heal();
  await s.wait(10_000);
  const { tuples } = await s.finish(s.at(door, 'scan'));
  expect(taken).not.toEqual([]);
  expect(sorted([...taken, ...tuples.flat()])).toEqual(jobs);
});

test('waits and a transaction go on at the next home, and watchers are told that they may have missed events', async () => {
  const s = await simulatedSpace(1);
  const [home, ...others] = s.world.brokers;
  const [door] = others;
  await s.finish(s.at(door, 'write', { tuple: ['job', 1] }));
  const { transaction } = await s.at(door, 'begin');
  await s.finish(s.at(door, 'update', { template: ['job', 1], tuple: ['done', 1], transaction }));
  const { cursor } = await s.finish(s.at(door, 'events'));
  const waits = others.map((broker) => s.at(broker, 'take', { template: ['late'], waitMs: 60_000 }));
  const brief = s.at(door, 'take', { template: ['job', 1], waitMs: 5000 });
  const watching = s.at(door, 'events', { cursor, waitMs: 60_000 });
  await s.wait(4990);
  s.faults.losePower(home);
  expect(await s.finish(brief, 4000)).toEqual({ tuple: null });
  expect(await s.finish(watching, 1000)).toMatchObject({ events: [], missed: true });
  await s.finish(s.at(door, 'write', { tuples: [['late'], ['late']] }));
  expect(await s.finish(Promise.all(waits), 1000)).toEqual([{ tuple: ['late'] }, { tuple: ['late'] }]);
  await s.finish(s.at(door, 'commit', { transaction }));
  expect(await s.finish(s.at(door, 'scan'))).toEqual({ tuples: [['done', 1]] });
});

test('a transaction whose broker is cut off loses its takes, and then cannot commit', async () => {
  const s = await simulatedSpace(2);
  const [home] = s.holders();
  const door = s.world.brokers.find((broker) => !s.holders().includes(broker));
  await s.finish(s.at(home, 'write', { tuple: ['job'] }));
  const { transaction } = await s.at(door, 'begin');
  await s.finish(s.at(door, 'update', { template: ['job'], tuple: ['done'], transaction }));
  const heal = s.faults.split([door]);
  expect(await s.finish(s.at(home, 'take', { template: ['job'], waitMs: 20_000 }))).toEqual({
    tuple: ['job'],
  });
  heal();
  await s.wait(5000);
  await expect(s.finish(s.at(door, 'commit', { transaction }))).rejects.toMatchObject({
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

test('an answer is remembered for five minutes, also through a restart of all, and then its note is gone', async () => {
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
