/** Spaces under load through many faults in the simulator. */
import { expect, test } from 'vitest';
import { sleep } from '../../../../runtime/index.ts';
import { simulatedSpace } from '../simulated.ts';
import { ANY, INTEGER } from '../support.ts';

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
  const origin = s.world.brokers.find((broker) => !s.holders().includes(broker));
  const jobs = upTo(60);
  await s.finish(s.at(origin, 'write', { tuples: jobs.map((job) => [job]) }));
  // One each millisecond, so that the cut finds a take at every step.
  const takes = [];
  for (const job of jobs) {
    const body = { template: [job], requestId: hasIds ? `r${job}` : undefined };
    takes.push(s.at(origin, 'take', body).catch(() => ({ tuple: null })));
    await s.wait(1);
  }
  const heal = s.faults.split(hasMajority ? s.holders() : [origin]);
  const taken = (await s.finish(Promise.all(takes))).flatMap(({ tuple }) => tuple ?? []);
  heal();
  await s.wait(10_000);
  const { tuples } = await s.finish(s.at(origin, 'scan'));
  expect(taken).not.toEqual([]);
  expect(sorted([...taken, ...tuples.flat()])).toEqual(jobs);
});
