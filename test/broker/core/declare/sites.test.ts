import { expect, test } from 'vitest';
import { catalogOf, clientOf, PLAIN, sites } from '../../federation/catalog/sites.ts';

const bindingOf = (destination: string) =>
  ({
    source: 'amq.topic',
    destinationKind: 'queue',
    destination,
    routingKey: '#',
    arguments: new Map(),
  }) as const;

test.each(['thin', 'silently dead'])(
  'declares, binds and deletes do not wait for a link that is %s',
  async (state) => {
    const s = await sites();
    const client = clientOf(s.brokers[1]);
    if (state !== 'thin') s.faults.split(s.brokers.slice(2));
    const tookMs = await s.timed(async () => {
      for (let index = 0; index < 20; index++) {
        await client.declareQueue({ ...PLAIN, name: `q${index}` });
        await client.bind(bindingOf(`q${index}`));
        expect(s.record(s.brokers[0], `q${index}`)).toBeDefined();
      }
      await client.deleteQueue('q0', { ifUnused: false, ifEmpty: false });
    });
    expect(tookMs).toBeLessThan(590);
  },
);

test('a name that was declared at one site is found at once at another', async () => {
  const s = await sites();
  const [here, there] = [clientOf(s.brokers[1]), clientOf(s.brokers[3])];
  for (let index = 0; index < 40; index++) {
    const name = `q${index}`;
    await s.timed(() => here.declareQueue({ ...PLAIN, name }));
    expect(s.record(s.brokers[3], name)).toBeUndefined();
    expect(await s.timed(() => there.checkTarget('', name))).toBeLessThan(1200);
  }
});

test('misses cost the link a bounded number of questions, and later declares are still found', async () => {
  const s = await sites();
  const [here, there] = [clientOf(s.brokers[1]), clientOf(s.brokers[3])];
  const miss = (count: number, nameOf: (index: number) => string) =>
    s.catalogBytes(() =>
      s.timed(async () => {
        for (let index = 0; index < count; index++)
          await expect(there.checkQueue(nameOf(index))).rejects.toMatchObject({ kind: 'NOT_FOUND' });
      }),
    );
  expect(await miss(3, () => 'absent')).toBeGreaterThan(0);
  expect(await miss(10, () => 'absent')).toBe(0);
  await miss(32, (index) => `first${index}`);
  expect(await miss(20, (index) => `second${index}`)).toBe(0);
  await s.timed(() => here.declareQueue({ ...PLAIN, name: 'absent' }));
  await s.timed(() => there.checkQueue('absent'));
});

test('a declare of a queue whose far home is silent is answered with the last counts', async () => {
  const s = await sites();
  const declaration = { ...PLAIN, name: 'jobs' };
  await s.timed(() => clientOf(s.brokers[0]).declareQueue(declaration));
  await s.wait(5000);
  const there = clientOf(s.brokers[3]);
  await s.timed(() => there.checkQueue('jobs'));
  s.faults.split(s.brokers.slice(2));
  for (const waitMs of [0, 120_000]) {
    await s.wait(waitMs);
    expect(await s.timed(() => there.declareQueue(declaration))).toBeLessThan(2000);
  }
});

test('the sole broker of a site starts without waiting for a silent link', async () => {
  const s = await sites({ brokers: 3, subnets: 2 });
  const sole = s.brokers[2];
  s.faults.split([sole]);
  const caughtUp = new Promise((resolve) => sole.started.on(() => resolve(catalogOf(sole).caughtUp)));
  s.faults.crash(sole)();
  expect(await s.timed(() => caughtUp)).toBeLessThan(500);
});
