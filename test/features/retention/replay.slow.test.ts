/** Retained messages in the simulator: binds that race with publishers on slow links, and with faults. */
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { whyCatalogsDiffer, whyNotMerged } from '../../../bench/sim/convergence.ts';
import { Faults } from '../../../bench/sim/faults.ts';
import { FaultHistory } from '../../../bench/sim/fault-history.ts';
import { World } from '../../../bench/sim/world.ts';
import { GUEST } from '../../../broker/core/access/accounts.ts';
import { claims, loadReplay } from '../../../features/retention/claims.ts';
import { RetainedQueues } from '../../../features/retention/retained-queues.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';

// Virtual time would run on while the module loads.
beforeAll(loadReplay);

const SEEDS = Number(process.env.SEEDS ?? 4);
const seeds = Array.from({ length: SEEDS }, (_, at) => at + 1);
const QUEUE = { durable: true, exclusive: false, autoDelete: false, arguments: new Map() };
const REPLAY = new Map([['x-replay', { type: 't', value: true }]]);
const BINDING = { source: 'x', destinationKind: 'queue', routingKey: '', arguments: REPLAY };
/** For each subscriber's bodies, those that weren't flagged as redelivered. */
const unflagged = new WeakMap();
const range = (from, to) => Array.from({ length: to - from }, (_, at) => from + at);

/** Without the audit of the random runs, which knows only the messages of their clients. */
async function stage(plan, seed) {
  const world = new World(seed, plan, process.env.TEST_LOG ? console.log : undefined);
  const faults = new Faults(world, new FaultHistory(world));
  await world.form();
  await world.scheduler.run(500);
  return {
    world,
    faults,
    brokers: world.brokers,
    wait: (ms) => world.scheduler.run(ms),
    finish: (promise) => world.scheduler.finish(promise),
    until: (what, holds) => world.expect(() => (holds() ? undefined : `still waiting until ${what}`), 20_000),
    merged: () => world.expect(() => whyCatalogsDiffer(world) ?? whyNotMerged(world), 20_000),
  };
}

/** The exchange is at home on the first broker. */
async function retaining(perKey, { seed = 1, brokers = 4, shape = 'mesh', durable = true, ...sites } = {}) {
  const s = await stage({ brokers, shape, ...sites, plugins: [{ claims }] }, seed);
  const clientOf = async (broker) => broker.run.core.connect(GUEST, '/');
  const table = new Map([['x-retain', { type: 'I', value: perKey }]]);
  const declaration = {
    name: 'x',
    kind: 'fanout',
    durable,
    autoDelete: false,
    internal: false,
    arguments: table,
  };
  await s.finish((await clientOf(s.brokers[0])).declareExchange(declaration));
  let queues = 0;

  /** Publishes the numbers from `sent` on, as a protocol does: one that has to wait holds back the rest. */
  async function publisher(broker, key = broker.name, { persistent = true, first = 0, ttlMs = NO_TTL } = {}) {
    const client = await clientOf(broker);
    const state = { key, sent: first, confirmed: first, running: true, send, stream };
    async function send(count) {
      for (const end = state.sent + count; state.sent < end; ) {
        const body = Buffer.from(`${key} ${state.sent}`);
        const message = new Message(
          MessageFormat.amqp091,
          'x',
          key,
          persistent,
          0,
          ttlMs,
          Buffer.alloc(2),
          body,
        );
        const result = client.publish(message, { settled: () => state.confirmed++ });
        if (typeof result === 'string') state.sent++;
        else await result;
      }
    }
    async function stream() {
      while (state.running) {
        await send(1 + s.world.random.below(3));
        await new Promise((resolve) => broker.process.after(s.world.between(1, 12), resolve));
      }
    }
    return state;
  }

  async function publish(broker, key, numbers, options = {}) {
    const state = await publisher(broker, key, { ...options, first: numbers[0] });
    await s.finish(state.send(numbers.length));
    await s.until('all are confirmed', () => state.confirmed === state.sent);
  }

  async function subscribe(broker, name = `q${++queues}`) {
    const client = await clientOf(broker);
    const bodies = [];
    unflagged.set(bodies, []);
    await client.declareQueue({ ...QUEUE, name });
    const deliver = (delivery) => {
      bodies.push(delivery.message.body.toString());
      if (!delivery.redelivered) unflagged.get(bodies).push(bodies.at(-1));
      delivery.ack();
    };
    const sink = { credit: () => Infinity, deliver, cancelled() {} };
    (await client.consume(name, sink, { exclusive: false, priority: 0 })).wake();
    await client.bind({ ...BINDING, destination: name });
    return bodies;
  }

  async function replayed(broker) {
    const bodies = await s.finish(subscribe(broker));
    await s.wait(200);
    return bodies;
  }

  /** Publishers on these brokers, over links of unequal delays, until `stop` is called. */
  async function traffic(origins) {
    for (const one of s.brokers)
      for (const other of s.brokers)
        if (one.id < other.id && s.world.areAdjacent(one, other))
          s.faults.delay([one, other], s.world.between(0, 25));
    const publishers = await Promise.all(origins.map((broker) => publisher(broker)));
    const streams = publishers.map((each) => each.stream());
    await s.until('enough are retained', () => publishers.every(({ confirmed }) => confirmed > perKey));
    const stop = async () => {
      for (const each of publishers) each.running = false;
      await s.finish(Promise.all(streams));
      await s.until('all are confirmed', () => publishers.every(({ sent, confirmed }) => sent === confirmed));
      await s.wait(1000);
    };
    return { publishers, stop };
  }

  const retainedQueue = (broker) =>
    [...broker.run.federation.catalog.queues.all()].find(({ definition }) =>
      definition.name.includes('retained'),
    );
  return { ...s, clientOf, publisher, publish, subscribe, replayed, traffic, retainedQueue };
}

const numbersOf = (bodies, key) =>
  bodies.filter((body) => body.startsWith(`${key} `)).map((body) => Number(body.split(' ')[1]));

test.for(seeds)(
  'seed %i: a binder gets the retained messages and then the live ones, each once',
  async (seed) => {
    const s = await retaining(3, { seed, shape: seed % 2 ? 'mesh' : 'line' });
    const { publishers, stop } = await s.traffic(s.brokers.slice(0, 3));
    const binds = range(0, 4).map(async (at) => {
      await new Promise((resolve) => s.world.scheduler.after(s.world.between(0, 300), resolve));
      const bodies = await s.subscribe(s.brokers[3 - (at % 3)]);
      return { bodies, sentByThen: publishers.map(({ sent }) => sent) };
    });
    const subscribers = await s.finish(Promise.all(binds));
    await s.wait(100);
    await stop();
    for (const { bodies, sentByThen } of subscribers) {
      for (const [at, { key, sent }] of publishers.entries()) {
        const numbers = numbersOf(bodies, key);
        expect(numbers).toEqual(range(numbers[0], sent));
        expect(numbers[0]).toBeLessThanOrEqual(sentByThen[at] - 3);
      }
    }
    expect(s.brokers[0].run.store.copies.get(s.retainedQueue(s.brokers[0]).key).held.size).toBe(9);
  },
);

test.for(seeds)('seed %i: the death of the exchange’s home during a bind leaves no gap', async (seed) => {
  const s = await retaining(3, { seed });
  const { publishers, stop } = await s.traffic(s.brokers.slice(1, 3));
  const binding = s.subscribe(s.brokers[3]);
  await s.wait(s.world.between(50, 450));
  if (seed % 2) s.faults.crash(s.brokers[0]);
  else s.faults.freeze(s.brokers[0]);
  const bodies = await s.finish(binding);
  await s.wait(100);
  await stop();
  for (const { key, sent } of publishers) {
    const numbers = [...new Set(numbersOf(bodies, key))];
    expect(numbers).toEqual(range(numbers[0], sent));
    expect(numbers.length).toBeGreaterThan(3);
  }
});

test.for(seeds)('seed %i: publishers go on when the binder’s broker dies', async (seed) => {
  const s = await retaining(3, { seed });
  const { stop } = await s.traffic(s.brokers.slice(0, 2));
  void s.subscribe(s.brokers[3], 'q').catch(() => {});
  await s.wait(s.world.between(50, 450));
  s.faults.crash(s.brokers[3]);
  await s.wait(500);
  await stop();
  await s.wait(6000);
  expect(s.brokers[0].run.store.copies.get(s.retainedQueue(s.brokers[0]).key).held.size).toBe(6);
  expect(await s.replayed(s.brokers[2])).toHaveLength(6);
});

test('what comes twice, because a broker dropped out of the pause, is flagged as redelivered', async () => {
  const s = await retaining(100_000, { brokers: 3 });
  const [home, origin, slow] = s.brokers;
  const sender = await s.publisher(origin, 'k');
  const streaming = sender.stream();
  // Each broker drops out of the first pause at once, as one does that loses the binder for a moment.
  const pause = vi.spyOn(RetainedQueues.prototype, 'pause');
  onTestFinished(() => pause.mockRestore());
  for (const _ of s.brokers)
    pause.mockImplementationOnce(() => ({ ready: Promise.reject(new Error('lost')), release() {} }));
  s.faults.delay([home, slow], 50);
  const bodies = await s.finish(s.subscribe(home));
  sender.running = false;
  await s.finish(streaming);
  await s.wait(1000);
  expect(new Set(bodies).size).toBe(sender.sent);
  expect(bodies.length).toBeGreaterThan(sender.sent);
  expect(unflagged.get(bodies)).toEqual([...new Set(unflagged.get(bodies))]);
});

test('what is still on a slow link to the exchange’s home at the bind comes before what follows', async () => {
  const s = await retaining(1, { brokers: 3 });
  const [home, origin, binder] = s.brokers;
  const sender = await s.publisher(origin, 'k');
  await s.finish(sender.send(1));
  await s.wait(100);
  s.faults.delay([home, origin], 80);
  const streaming = sender.stream();
  const bodies = await s.finish(s.subscribe(binder));
  sender.running = false;
  await s.finish(streaming);
  await s.finish(sender.send(1));
  await s.wait(1000);
  const numbers = numbersOf(bodies, 'k');
  expect(numbers).toEqual(range(numbers[0], sender.sent));
  expect(numbers.length).toBeGreaterThan(5);
});

test.for([true, false])(
  'transient ones too survive one home after another (durable: %s)',
  async (durable) => {
    const s = await retaining(2, { durable });
    await s.publish(s.brokers[1], 'k', [1, 2, 3], { persistent: false });
    for (let deaths = 0; deaths < 2; deaths++) {
      const survivor = s.brokers.find(({ run }) => run !== undefined);
      s.faults.crash(s.brokers.find(({ id }) => id === s.retainedQueue(survivor).placement.home));
      await s.wait(3000);
      expect(await s.replayed(s.brokers.find(({ run }) => run !== undefined))).toEqual(['k 2', 'k 3']);
    }
  },
);

test('a message is replayed with what is left of its TTL', async () => {
  const s = await retaining(5, { brokers: 2 });
  const [home, other] = s.brokers;
  await s.publish(other, 'k', [1]);
  await s.publish(other, 'k', [2], { ttlMs: 2000 });
  await s.wait(1000);
  const client = await s.clientOf(home);
  await s.finish(client.declareQueue({ ...QUEUE, name: 'idle' }));
  await s.finish(client.bind({ ...BINDING, destination: 'idle' }));
  expect(await s.finish(client.purgeQueue('idle'))).toBe(2);
  await s.finish(client.unbind({ ...BINDING, destination: 'idle' }));
  await s.finish(client.bind({ ...BINDING, destination: 'idle' }));
  (await s.finish(client.get('idle'))).delivery.ack();
  await s.wait(1100);
  expect(await s.finish(client.get('idle'))).toBeUndefined();
  expect(await s.replayed(other)).toEqual(['k 1']);
});

test('persistent ones survive a loss of power on every broker', async () => {
  const s = await retaining(2, { brokers: 2 });
  await s.publish(s.brokers[1], 'k', [1, 2, 3]);
  for (const undo of s.brokers.map((broker) => s.faults.losePower(broker))) undo();
  await s.world.form();
  await s.publish(s.brokers[0], 'k', [4]);
  expect(await s.replayed(s.brokers[1])).toEqual(['k 3', 'k 4']);
});

test.for([0, 1, 2])(
  'with broker %i cut off, both sides retain, and the newest win when they meet',
  async (index) => {
    const s = await retaining(2, { brokers: 3 });
    const [island, mainland] = [s.brokers[index], s.brokers[(index + 1) % 3]];
    await s.publish(island, 'old', [1]);
    const heal = s.faults.split([island]);
    await s.publish(island, 'island', [1]);
    await s.publish(mainland, 'mainland', [1]);
    for (const number of [1, 2, 3, 4]) {
      await s.wait(2000);
      await s.publish(number % 2 ? island : mainland, 'both', [number]);
    }
    expect(await s.replayed(island)).toEqual(expect.arrayContaining(['island 1', 'both 1', 'both 3']));
    heal();
    await s.wait(6000);
    await s.merged();
    expect(await s.replayed(mainland)).toEqual(['old 1', 'island 1', 'mainland 1', 'both 3', 'both 4']);
  },
);

test('a deleted exchange leaves no queue and no copy, not even from an island', async () => {
  const s = await retaining(2, { brokers: 3 });
  await s.publish(s.brokers[1], 'k', [1]);
  const heal = s.faults.split([s.brokers[2]]);
  await s.publish(s.brokers[2], 'k', [2]);
  await s.finish((await s.clientOf(s.brokers[1])).deleteExchange('x', { ifUnused: false }));
  heal();
  await s.wait(10_000);
  for (const { run } of s.brokers) {
    expect([...run.federation.catalog.queues.all()]).toEqual([]);
    expect(run.store.copies.size).toBe(0);
  }
});

/** The first two brokers are the centre, where the exchange is declared, and the other two are in the field. */
async function onTwoSites(perKey, seed = 1) {
  const betweenSites = { delayMs: 300, bytesPerSecond: 8000 };
  const s = await retaining(perKey, { seed, subnets: 2, betweenSites });
  await s.wait(30_000);
  /** Publishes five times a second, and notes the longest wait for a confirm. */
  async function steady(broker) {
    const sender = await s.publisher(broker);
    const run = { sender, longestMs: 0, stop: () => ((sender.running = false), s.finish(streaming)) };
    const sleep = (ms) => new Promise((resolve) => broker.process.after(ms, resolve));
    const streaming = (async () => {
      for (; sender.running; await sleep(200)) {
        const startMs = s.world.nowMs;
        await sender.send(1);
        while (sender.confirmed < sender.sent) await sleep(10);
        run.longestMs = Math.max(run.longestMs, s.world.nowMs - startMs);
      }
    })();
    return run;
  }
  return { ...s, steady };
}

test.for(seeds)('seed %i: a binder at either site gets each message of both once, in order', async (seed) => {
  const s = await onTwoSites(3, seed);
  const runs = [await s.steady(s.brokers[1]), await s.steady(s.brokers[3])];
  await s.wait(5000);
  expect(runs[1].longestMs).toBeLessThan(300);
  const atCentre = await s.finish(s.subscribe(s.brokers[0]));
  await s.wait(s.world.between(1000, 2000));
  expect(runs[0].longestMs).toBeLessThan(300);
  const inField = await s.finish(s.subscribe(s.brokers[2]));
  await s.wait(8000);
  for (const run of runs) await run.stop();
  await s.wait(5000);
  for (const bodies of [atCentre, inField]) {
    for (const { sender } of runs) {
      const numbers = numbersOf(bodies, sender.key);
      expect(numbers).toEqual(range(numbers[0], sender.sent));
    }
  }
});

test('a replay does not wait for a site that has never published, and still gets its first message', async () => {
  const s = await onTwoSites(1);
  await s.publish(s.brokers[1], 'centre', [1]);
  const startMs = s.world.nowMs;
  const bodies = await s.finish(s.subscribe(s.brokers[0]));
  expect(s.world.nowMs - startMs).toBeLessThan(300);
  await s.publish(s.brokers[3], 'field', [1]);
  await s.wait(15_000);
  expect(bodies).toEqual(['centre 1', 'field 1']);
});

test('a site that is cut off confirms and replays its own messages, and the newest win afterwards', async () => {
  const s = await onTwoSites(1);
  const heal = s.faults.split(s.brokers.slice(2));
  await s.publish(s.brokers[3], 'field', [1, 2]);
  await s.wait(60_000);
  const bodies = await s.replayed(s.brokers[2]);
  await s.wait(10_000);
  expect(bodies.at(-1)).toBe('field 2');
  await s.publish(s.brokers[3], 'field', [3]);
  heal();
  await s.world.expect(() => s.world.whyNotFormed(), 600_000);
  await s.wait(60_000);
  expect(await s.replayed(s.brokers[0])).toEqual(['field 3']);
});
