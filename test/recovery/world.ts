import { SimNetwork } from '../../bench/sim/network.ts';
import { SimProcess } from '../../bench/sim/process.ts';
import { Scheduler } from '../../bench/sim/scheduler.ts';
import { startLandmark } from '../../landmark/index.ts';
import { startProposer } from '../../proposer/index.ts';
import { seededRandom, silentLog } from '../../runtime/index.ts';
import { Service, startTopology } from '../../topology/index.ts';
import { TestEntities } from './catalog.ts';

/** Every way to choose `count` of the items. */
export function choices(items, count) {
  if (count === 0) return [[]];
  return items.flatMap((item, index) =>
    choices(items.slice(index + 1), count - 1).map((rest) => [item, ...rest]),
  );
}

/** Counts what recovery puts on its lanes. */
function countFrames(broker) {
  const open = broker.topology.open.bind(broker.topology);
  broker.topology.open = (peer, service, ...rest) => {
    const lane = open(peer, service, ...rest);
    if (service !== Service.recovery) return lane;
    const send = (frame) => {
      broker.recoveryBytes += frame.length;
      return lane.send(frame);
    };
    return { peer, send, close: () => lane.close() };
  };
}

/** The broker's clock, which keeps the timers that are running in `broker.timers`. */
function watchedClock(broker) {
  const { process } = broker;
  const timers = new Set();
  broker.timers = timers;
  const after = (delayMs, run) => {
    const timer = process.after(delayMs, () => {
      timers.delete(timer);
      run();
    });
    timers.add(timer);
    return { cancel: () => timers.delete(timer) && timer.cancel() };
  };
  return { now: () => process.now(), defer: (run) => process.defer(run), after };
}

/** Brokers with the real topology and recovery, on a simulated network. The backstop is off unless asked for. */
export class World {
  scheduler = new Scheduler();
  brokers = new Map();
  /** Each record, as often as `recorded` fired for it. */
  recorded = [];
  errors = [];

  /** `settings` holds for all brokers, or is a function of the id. */
  constructor(ids, settings = {}, seed = 1) {
    this.ids = [...ids];
    this.random = seededRandom(seed);
    this.network = new SimNetwork(this.scheduler, this.random);
    this.settingsOf = typeof settings === 'function' ? settings : () => settings;
  }

  async start() {
    for (const id of this.ids) this.boot(id);
    await this.whole();
    await this.run(1500);
    return this;
  }

  boot(id) {
    const { mode, proposers, backstop, join, ...profile } = this.settingsOf(id);
    const before = this.brokers.get(id);
    const process = new SimProcess(this.scheduler, this.random.below(1e6));
    const log = { ...silentLog, error: (fields, text) => this.errors.push({ id, text, ...fields }) };
    const runtime = { clock: process, random: seededRandom(this.random.below(2 ** 32)), log };
    const broker = { id, process, runtime, saved: before?.saved, recoveryBytes: 0 };
    const addresses = [`${id}:1`];
    broker.topology = startTopology({
      runtime,
      transport: this.network.transport(process, id, addresses),
      profile: {
        name: id.toUpperCase(),
        subnet: '',
        zone: '',
        landmark: false,
        addresses,
        clientAddress: '',
        ...profile,
      },
      key: Buffer.alloc(32),
      join: (join ?? [this.ids[0]]).map((other) => `${other}:1`),
      peerStore: {
        load: () => broker.saved,
        save(bytes) {
          broker.saved = bytes;
        },
      },
    });
    countFrames(broker);
    broker.entities = new TestEntities(broker, this, new Map(before?.entities.placements));
    this.brokers.set(id, broker);
    this.startRecovery(broker, { mode, proposers, backstop });
  }

  /** Replaces the broker's recovery, if it has one, and leaves its topology running. */
  startRecovery(broker, { mode, proposers = 2, backstop = false }) {
    const { topology, entities } = broker;
    const runtime = { ...broker.runtime, clock: watchedClock(broker) };
    broker.recovery?.stop();
    broker.recovery = (mode === 'landmark' ? startLandmark : startProposer)({
      runtime,
      topology,
      entities,
      proposers,
      backstop,
    });
    broker.recovery.recorded.on((record) => this.recorded.push(record));
  }

  at(id) {
    return this.brokers.get(id);
  }

  get live() {
    return [...this.brokers.values()].filter(({ process }) => process.state === 'running');
  }

  /** Lets only these pairs dial each other. */
  allowOnly(pairs) {
    for (const a of this.ids) {
      for (const b of this.ids)
        if (!pairs.includes(a + b) && !pairs.includes(b + a)) this.network.refuse(a, b);
    }
  }

  /** The first holder is the home. */
  declare(keys, holders, clientBrokers = []) {
    const [home] = holders;
    const entity = (key) => ({
      key,
      label: `queue ${key}`,
      epoch: 1,
      home,
      holders: [...holders],
      clientBrokers: [...clientBrokers],
    });
    this.at(home).entities.put([keys].flat().map(entity));
  }

  /** On each broker, one entity with a standby on the next broker and one without. */
  async populate(ids = this.ids) {
    for (const id of ids) {
      this.declare(`${id}-copied`, [id, this.ids[(this.ids.indexOf(id) + 1) % this.ids.length]]);
      this.declare(`${id}-single`, [id]);
    }
    await this.run(300);
  }

  /** `how` is `kill` or `freeze`. */
  fail(ids, how = 'kill') {
    for (const id of ids) this.at(id).process[how]();
  }

  homeOf(key, seenBy = this.live[0].id) {
    return this.at(seenBy).entities.find(key).home;
  }

  async run(durationMs) {
    await this.scheduler.run(durationMs);
    if (this.errors.length > 0) throw new Error(`a broker logged ${JSON.stringify(this.errors[0])}`);
  }

  /** Returns the virtual time that it took. */
  async until(what, done, limitMs = 10_000, stepMs = 5) {
    const startMs = this.scheduler.now();
    while (!done()) {
      if (this.scheduler.now() - startMs >= limitMs)
        throw new Error(`after ${limitMs} ms, still not ${what}`);
      await this.scheduler.run(stepMs);
    }
    return this.scheduler.now() - startMs;
  }

  whole() {
    const done = () => this.live.every(({ topology }) => topology.distanceVector().size === this.live.length);
    return this.until('connected', done, 60_000, 100);
  }

  /** Waits until every live broker, or every one of a subnet, sees a live home for every entity. */
  recovered(limitMs, subnet) {
    const isJudge = ({ topology }) => subnet === undefined || topology.self.subnet === subnet;
    const isLive = ({ home }) => this.at(home).process.state === 'running';
    const done = () =>
      this.live.filter(isJudge).every(({ entities }) => [...entities.placements.values()].every(isLive));
    return this.until('recovered', done, limitMs);
  }
}
