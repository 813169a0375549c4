import { expect, onTestFinished, test, vi } from 'vitest';
import { Peer } from '../../../../broker/federation/catalog/peer.ts';
import { addBinding, addQueue, bindingsAt, catalogOf, RADIO, sites } from './sites.ts';

type Sites = Awaited<ReturnType<typeof sites>>;

const TWO = { brokers: 2, subnets: 2 };

function addBindings(s: Sites, at: number, count: number, prefix = 'sensor') {
  for (let index = 0; index < count; index++) addBinding(s.brokers[at], 'jobs', `${prefix}.${index}.reading`);
}

const untilAllHave = (s: Sites, count: number, limitMs = 600_000) =>
  s.until('all have the bindings', () => s.brokers.every((each) => bindingsAt(each) === count), limitMs);

async function withQueue() {
  const s = await sites(TWO, RADIO);
  addQueue(s.brokers[0], 'jobs');
  await s.wait(10_000);
  return s;
}

async function cut(s: Sites) {
  const heal = s.faults.split(s.brokers.filter(({ plan }) => plan.subnet === 's1'));
  await s.until(
    'the sites are apart',
    () => !s.brokers[0].run!.topology.reachable(s.brokers.at(-1)!.id),
    300_000,
  );
  await s.wait(120_000);
  return async () => {
    heal();
    await s.world.expect(() => s.world.whyNotFormed(), 600_000);
    await s.wait(30_000);
  };
}

test('changes cross in few bytes, and after a cut only the difference does', async () => {
  const s = await withQueue();
  const first = await s.catalogBytes(async () => {
    addBindings(s, 0, 10_000);
    await s.wait(100_000);
    await untilAllHave(s, 10_000);
  });
  expect(first).toBeLessThan(10_000 * 10);

  const unchanged = await s.catalogBytes(await cut(s));
  expect(unchanged).toBeLessThan(300);

  const heal = await cut(s);
  addBindings(s, 0, 20, 'here');
  addBindings(s, 1, 20, 'there');
  const changed = await s.catalogBytes(heal);
  expect(s.brokers.map(bindingsAt)).toEqual([10_040, 10_040]);
  expect(changed).toBeLessThan(5000);
});

test('a long comparison lets changes and flushes pass, and goes on where a broken lane left it', async () => {
  const s = await withQueue();
  const [here, there] = s.brokers;
  const heal = s.faults.split([there]);
  await s.until('the sites are apart', () => !here.run!.topology.reachable(there.id), 300_000);
  addBindings(s, 0, 6000);
  heal();
  await s.until('it has begun', () => bindingsAt(there) > 0, 600_000);
  addQueue(here, 'urgent');
  const flushMs = await s.timed(() => catalogOf(there).flushFar());
  expect(flushMs).toBeLessThan(3000);
  expect(s.record(there, 'urgent')).toBeDefined();
  const { gossiper } = catalogOf(here);
  let breaks = 0;
  const bytes = await s.catalogBytes(async () => {
    for (; bindingsAt(there) < 6000 && breaks < 50; breaks++) {
      gossiper.remove(gossiper.peers.get(there.id));
      gossiper.followNeighbours();
      await s.wait(12_000);
    }
  });
  expect(breaks).toBeGreaterThan(2);
  expect(bindingsAt(there)).toBe(6000);
  expect(bytes).toBeLessThan(6000 * 20);
});

const FOUR = { brokers: 4, subnets: 2 };

test('temporary queues that come and go cost the link nothing, and leave no tombstones', async () => {
  const s = await sites(FOUR);
  const [, here] = s.brokers;
  const bytes = await s.catalogBytes(async () => {
    for (let index = 0; index < 50; index++) {
      const record = addQueue(here, `amq.gen-${index}`, true);
      await s.wait(200);
      catalogOf(here).deleteQueue(record);
    }
    await s.wait(11 * 60_000);
  });
  expect(bytes).toBe(0);
  expect(s.brokers.map((each) => catalogOf(each).tombstones)).toEqual([0, 0, 0, 0]);
});

test('a temporary queue crosses when it is bound, asked for or old', async () => {
  const s = await sites(FOUR);
  const [, here, , there] = s.brokers;
  const crossings = {
    bound: () => (addBinding(here, 'amq.gen-bound', '#'), s.wait(1000)),
    asked: () => s.timed(() => catalogOf(there).flushFar()),
    old: () => s.wait(30_000),
  };
  for (const [why, cross] of Object.entries(crossings)) {
    addQueue(here, `amq.gen-${why}`, true);
    await s.wait(2000);
    expect(s.record(there, `amq.gen-${why}`)).toBeUndefined();
    await cross();
    expect(s.record(there, `amq.gen-${why}`)).toBeDefined();
  }
});

test.each([0, 15])(
  'a temporary queue that was deleted %d minutes before a cut ends stays deleted',
  async (minutes) => {
    const s = await sites(FOUR);
    const record = addQueue(s.brokers[1], 'amq.gen-x', true);
    addBinding(s.brokers[1], 'amq.gen-x', '#');
    await untilAllHave(s, 1);
    const heal = await cut(s);
    catalogOf(s.brokers[1]).deleteQueue(record);
    await s.wait(minutes * 60_000);
    await heal();
    expect(s.brokers.some((each) => s.record(each, 'amq.gen-x'))).toBe(false);
    expect(s.brokers.map(bindingsAt)).toEqual([0, 0, 0, 0]);
  },
);

test('a checkpoint crosses when it is new, and its changes only now and then', async () => {
  const s = await sites(FOUR);
  for (const broker of s.brokers) catalogOf(broker).treatAsCheckpoints('offsets');
  const save = (offset: number) => catalogOf(s.brokers[1]).setValue('offsets', 'a', Buffer.from(`${offset}`));
  const saved = () => s.brokers.map((broker) => Number(catalogOf(broker).value('offsets', 'a')));
  for (let offset = 1; offset <= 60; offset++) {
    save(offset);
    await s.wait(1000);
  }
  expect(saved()).toEqual([60, 60, 1, 1]);
  await s.wait(10 * 60_000);
  expect(saved()).toEqual([60, 60, 60, 60]);
});

test('a change crosses once to a site of three, and a wide flush takes a few bytes', async () => {
  const s = await sites({ brokers: 6, subnets: 2 });
  const value = s.world.random.bytes(400);
  const change = await s.catalogBytes(async () => {
    catalogOf(s.brokers[1]).setValue('test', 'a', value);
    await s.wait(5000);
  });
  expect(s.brokers.every((each) => catalogOf(each).value('test', 'a')?.equals(value))).toBe(true);
  expect(change).toBeLessThan(500);
  expect(await s.catalogBytes(() => s.timed(() => catalogOf(s.brokers[1]).flushFar()))).toBeLessThan(30);
});

test('a far broker of version 1 gets only frames that it knows, and tombstones are collected with it', async () => {
  const send = vi.spyOn(Peer.prototype, 'send');
  onTestFinished(() => send.mockRestore());
  const versions = { oldestVersion: 1, newestVersion: 1 };
  const s = await sites({ brokers: 3, subnets: 2, each: (index) => (index === 2 ? { versions } : {}) });
  const [here, , old] = s.brokers;
  const record = addQueue(here, 'amq.gen-x', true);
  await s.timed(() => catalogOf(here).flushFar());
  expect(s.record(old, 'amq.gen-x')).toBeDefined();
  catalogOf(here).deleteQueue(record);
  await s.timed(() => catalogOf(here).flush());
  await s.wait(120_000);
  expect(s.brokers.map((each) => catalogOf(each).tombstones)).toEqual([0, 0, 0]);
  const types = send.mock.calls.flatMap(([{ type }], call) =>
    send.mock.contexts[call].id === old.id ? type : [],
  );
  expect(['digest', 'entries', 'compared', 'wave', 'echo', 'collect']).toEqual(expect.arrayContaining(types));
  expect(types).toContain('collect');
});
