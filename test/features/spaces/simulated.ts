/** Spaces in the simulator. They are wired here without the core, whose `import()` would take real time. */
import { loadXPath } from '../../../broker/query/index.ts';
import { SpaceGateway } from '../../../features/spaces/proxy/spaces.ts';
import { SpaceHome } from '../../../features/spaces/home/space.ts';
import { SpaceRefusal } from '../../../features/spaces/model/index.ts';
import { encodeTable } from '../../../broker/codec/amqp091/index.ts';
import { Faults } from '../../../bench/sim/faults.ts';
import { FaultHistory } from '../../../bench/sim/fault-history.ts';
import { World } from '../../../bench/sim/world.ts';
import { seededRandom, sleep } from '../../../runtime/index.ts';
import { plugins } from '../../bench/sim/features.ts';

const NAME = 'space';

export async function simulatedSpace(seed: number, brokers = 3, sites = {}) {
  const { compileXPath } = await loadXPath();
  // So small a cache that a new home reads tuples and intents from its disk.
  const world = new World(
    seed,
    { plugins, brokers, cacheBytes: 4096, ...sites },
    process.env.TEST_LOG ? console.log : undefined,
  );
  const { scheduler } = world;
  const faults = new Faults(world, new FaultHistory(world));
  const gateways = new Map();
  for (const broker of world.brokers) {
    broker.started.on((run) => {
      const runtime = {
        clock: run.process,
        random: seededRandom(world.random.below(2 ** 53)),
        log: world.logFor(broker.name),
      };
      run.federation.start({
        extension: async () => (queue) => new SpaceHome(queue, runtime, compileXPath),
      });
      gateways.set(run, new SpaceGateway(runtime, run.federation, compileXPath));
    });
  }
  await world.form();
  const { catalog } = world.brokers[0].run.federation;
  const table = encodeTable(new Map([['x-space', { type: 't', value: true }]]));
  catalog.declareQueue({
    vhost: '/',
    name: NAME,
    durable: true,
    autoDelete: false,
    owner: undefined,
    arguments: table,
  });
  await scheduler.finish(catalog.flush());
  const recordAt = (run) => run.federation.catalog.queues.get('/', NAME);

  /** As over a connection to this broker: it fails if that is down, or dies before it has answered. */
  async function at(broker, op, body = {}, signal = new AbortController().signal) {
    const { run } = broker;
    const lost = async () => {
      do await sleep(scheduler, 20);
      while (run !== undefined && broker.run === run && !answered);
      throw new SpaceRefusal('unavailable', `${broker.name} is down`);
    };
    let answered = false;
    if (run === undefined || recordAt(run) === undefined) {
      answered = true;
      return lost();
    }
    const find = async () => recordAt(run);
    const access = {
      user: 'u',
      vhost: '/',
      name: NAME,
      check() {},
      checkAny() {},
      find,
      findOrCreate: find,
      signal,
    };
    try {
      return await Promise.race([gateways.get(run).perform(access, op, body), lost()]);
    } finally {
      answered = true;
    }
  }

  /** Tries one broker after another, as the client library does. */
  async function anywhere(op, body = {}) {
    for (;;) {
      try {
        return await at(world.pick(world.brokers), op, body);
      } catch (error) {
        if (error.problem !== 'unavailable') throw error;
        await sleep(scheduler, 10);
      }
    }
  }

  const placement = () =>
    world.runs
      .map((run) => recordAt(run).placement)
      .sort((a, b) => b.epoch - a.epoch || b.revision - a.revision)[0];
  return {
    world,
    faults,
    at,
    anywhere,
    holders: () => placement().holders.map((id) => world.brokers.find((broker) => broker.id === id)),
    heldAt: (broker) => broker.run.store.copies.get(recordAt(broker.run).key)?.held.size ?? 0,
    finish: (promise, limitMs = 120_000) => scheduler.finish(promise, limitMs),
    wait: (ms) => scheduler.run(ms),
  };
}
