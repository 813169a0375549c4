import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import { declare } from '../../../../bench/sim/queues.ts';
import { type Entry, entryCodec, mergeEntries } from '../../../../broker/federation/catalog/entry.ts';
import { gossipCodec } from '../../../../broker/federation/catalog/gossip.ts';
import { schema } from '../../../../runtime/index.ts';
import { Service } from '../../../../topology/index.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

const small = fc.integer({ min: 0, max: 2 });
const broker = fc.constantFrom('a', 'b');
const placement = fc.record({
  epoch: small,
  home: broker,
  revision: small,
  holders: fc.array(broker, { maxLength: 2 }),
});
const entry = fc
  .record({
    generation: small,
    live: fc.boolean(),
    tier: small,
    version: small,
    writer: broker,
    byte: small,
    placement,
  })
  .map(({ byte, ...rest }): Entry => {
    // An exclusive queue has the one placement that its writer gave it.
    const owned = { epoch: 1, home: rest.writer, revision: 0, holders: [rest.writer] };
    const placed = rest.tier === 0 ? owned : { ...rest.placement };
    return { ...rest, key: 'q', value: Buffer.of(byte), placement: rest.live ? placed : undefined };
  });

test('entries merge to the same result in any order, however often', () => {
  fc.assert(
    fc.property(entry, entry, entry, (a, b, c) => {
      const merged = mergeEntries(mergeEntries(a, b), c);
      expect(mergeEntries(a, mergeEntries(c, b))).toEqual(merged);
      expect(mergeEntries(merged, a)).toBe(merged);
    }),
    { seed: 1, numRuns: 3000 },
  );
});

const catalog = ({ run }: SimBroker) => run!.federation.catalog;
const stored = ({ run }: SimBroker, name: string) =>
  run!.store.meta.entries('catalog/').filter(([key]) => key.includes(name));
const UNCONDITIONALLY = { ifUnused: false, ifEmpty: false };
const fanout = {
  vhost: '/',
  source: 'amq.fanout',
  destinationKind: 'queue',
  routingKey: '',
  arguments: Buffer.alloc(0),
} as const;

test.each([
  ['a definition that is cut short', { key: 'q["/","cut"]', value: Buffer.of(9) }],
  ["another queue's definition", { key: 'q["/","other"]' }],
  ['a key that is no JSON', { key: 'v["users' }],
  ['a deletion marker without ids', { key: 'g["q"]', value: Buffer.of(9) }],
  [
    'an epoch that cannot be raised',
    { placement: { epoch: 2 ** 53 - 1, home: 'b1', revision: 0, holders: ['b1'] } },
  ],
])("a member's entry with %s is neither taken nor stored", async (_, change) => {
  const s = await stage({ brokers: 2 });
  const [near, far] = s.brokers;
  await s.declare(near, QUEUES.jobs);
  const before = stored(near, '');
  const [[, encoded]] = stored(near, 'jobs');
  const entries = [{ ...schema.decode(entryCodec, encoded), ...change }];
  const deaf = { onFrame() {}, onDrain() {}, onClose() {} };
  const lane = far.run!.topology.open(near.id, Service.catalog, 'control', deaf);
  lane.send(schema.encode(gossipCodec, { type: 'entries', entries }));
  await expect(s.wait(1000)).rejects.toThrow("closing a lane whose frame couldn't be handled");
  expect(stored(near, '')).toEqual(before);
});

test('a flush takes changes to the far end of a line, and brings back what was written there', async () => {
  const s = await stage({ brokers: 5, shape: 'line' });
  const [near, far] = [s.brokers[0], s.brokers[4]];
  declare(near.run!, QUEUES.jobs);
  declare(far.run!, QUEUES.backlog);
  await s.finish(catalog(near).flush());
  expect([s.record(far, 'jobs'), s.record(near, 'backlog')]).not.toContain(undefined);
});

test('concurrent declares of a name merge, and the durable one wins', async () => {
  const s = await stage({ brokers: 2 });
  const heal = s.faults.split([s.brokers[0]]);
  await s.confirmed(s.brokers[0], QUEUES.jobs, 3);
  declare(s.brokers[1].run!, { ...QUEUES.jobs, durable: false });
  catalog(s.brokers[1]).bind({ ...fanout, destination: 'jobs' });
  heal();
  await s.merged();
  expect(s.record(s.brokers[1], 'jobs')!.definition.durable).toBe(true);
  expect(Array.from(catalog(s.brokers[0]).bindings())).toHaveLength(1);
  expect(await s.finish(s.proxy(s.brokers[1], 'jobs').status())).toMatchObject({ ready: 3 });
});

test('a binding made on an island does not attach to a later queue of the same name', async () => {
  const s = await stage({ brokers: 2 });
  const [a, b] = s.brokers;
  await s.declare(a, QUEUES.jobs);
  const heal = s.faults.split([a]);
  catalog(b).bind({ ...fanout, destination: 'jobs' });
  await s.finish(s.proxy(a, 'jobs').delete(UNCONDITIONALLY));
  await s.declare(a, QUEUES.jobs);
  heal();
  await s.merged();
  expect(Array.from(catalog(b).bindings())).toEqual([]);
});

test('tombstones wait for a member that is down, and go once it is forgotten; its return revives nothing', async () => {
  const s = await stage({ brokers: 3 });
  const [a, b, gone] = s.brokers;
  await s.declare(a, QUEUES.jobs);
  await s.wait(2000);
  const restart = s.faults.crash(gone);
  await s.finish(s.proxy(a, 'jobs').delete(UNCONDITIONALLY));
  await s.wait(100_000);
  expect(stored(b, 'jobs')).toHaveLength(1);
  a.run!.topology.forget(gone.id);
  await s.until(
    'the tombstone has gone',
    () => stored(a, 'jobs').length + stored(b, 'jobs').length === 0,
    100_000,
  );
  restart();
  await s.world.form();
  await s.merged();
  expect(s.record(gone, 'jobs')).toBeUndefined();
});

test('a broker restored from before a collection takes the catalog, and contributes only its messages', async () => {
  const s = await stage({ brokers: 3 });
  const [a] = s.brokers;
  await s.declare(a, QUEUES.jobs);
  await s.confirmed(a, QUEUES.backlog, 4);
  await s.wait(2000);
  s.faults.backUp(a);
  s.audit.clear(QUEUES.backlog);
  await s.finish(s.proxy(a, 'backlog').delete(UNCONDITIONALLY));
  await s.until(
    'the tombstone has gone',
    () => s.brokers.every((each) => stored(each, 'backlog').length === 0),
    100_000,
  );
  s.faults.restore(a)();
  await s.world.form();
  await s.merged();
  expect(Array.from(catalog(a).queues.all(), (queue) => queue.definition.name).sort()).toEqual([
    'jobs',
    'oigy.lost-found',
  ]);
  expect(await s.finish(s.proxy(a, 'oigy.lost-found').status())).toMatchObject({ ready: 4 });
});

test('a restart keeps durable queues, and forgets exclusive ones everywhere', async () => {
  const s = await stage({ brokers: 2 });
  const [a, b] = s.brokers;
  await s.declare(a, QUEUES.jobs);
  const owner = { ...a.run!.federation.self, connection: 1 };
  catalog(a).declareQueue({
    vhost: '/',
    name: 'mine',
    durable: true,
    autoDelete: false,
    owner,
    arguments: Buffer.alloc(0),
  });
  await s.finish(catalog(a).flush());
  expect(b.run!.federation.isAlive(s.record(b, 'mine')!)).toBe(true);
  s.faults.crash(a)();
  await s.world.form();
  await s.until('it is gone', () => s.record(b, 'mine') === undefined);
  expect(s.record(a, 'jobs')).toBeDefined();
});
