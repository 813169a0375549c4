import { expect } from 'vitest';
import { SimNetwork } from '../../bench/sim/network.ts';
import { SimProcess } from '../../bench/sim/process.ts';
import { Scheduler } from '../../bench/sim/scheduler.ts';
import { seededRandom, silentLog } from '../../runtime/index.ts';
import { Service, startTopology } from '../../topology/index.ts';

export const KEY = Buffer.alloc(32, 7);

export function profileOf(name, addresses, subnet = 'site') {
  return { name, subnet, zone: '', landmark: false, addresses, clientAddress: `${name}:5672` };
}

export function newPeerStore() {
  return {
    bytes: undefined,
    saves: 0,
    load() {
      return this.bytes;
    },
    save(bytes) {
      this.bytes = bytes;
      this.saves++;
    },
  };
}

/** One end of a lane, with all that it has heard. */
function newEnd() {
  const end = { lane: undefined, frames: [], drains: 0, closes: 0, onFrame: () => {}, onDrain: () => {} };
  const handler = {
    onFrame(frame) {
      end.frames.push(frame);
      end.onFrame(frame);
    },
    onDrain() {
      end.drains++;
      end.onDrain();
    },
    onClose: () => end.closes++,
  };
  return { end, handler };
}

/** Starts a topology and records its signals, its complaints and the lanes that it accepts. */
export function observe({ clock, random, ...options }) {
  const events = [];
  const complaints = [];
  const accepted = [];
  const complain = (_fields, text) => complaints.push(text);
  const log = { ...silentLog, warn: complain, error: complain };
  const topology = startTopology({ key: KEY, join: [], ...options, runtime: { clock, random, log } });
  topology.found.on((id) => events.push(`found ${id}`));
  topology.lost.on((id) => events.push(`lost ${id}`));
  topology.suspected.on(({ broker, cause }) => events.push(`${cause} ${broker}`));
  topology.listen(Service.queues, (lane) => {
    const { end, handler } = newEnd();
    accepted.push(Object.assign(end, { lane }));
    return handler;
  });
  const open = (peer, urgency = 'live', service = Service.queues) => {
    const { end, handler } = newEnd();
    return Object.assign(end, { lane: topology.open(peer, service, urgency, handler) });
  };
  return { topology, events, complaints, accepted, open };
}

/** Sends frames for as long as the lane has credit and `next` gives any. */
export function pump(end, next) {
  end.onDrain = () => {
    for (let frame = next(); frame !== undefined; frame = next()) if (!end.lane.send(frame)) return;
  };
  end.onDrain();
}

/** Simulated brokers, whose ids are their names. */
export class World {
  scheduler = new Scheduler();
  brokers = {};

  constructor(seed = 1) {
    this.random = seededRandom(seed);
    this.network = new SimNetwork(this.scheduler, this.random);
  }

  start(
    id,
    { as = id, listen = [`${as}:7400`], advertise = listen, subnet, mobile, peerStore, ...options } = {},
  ) {
    const process = new SimProcess(this.scheduler, this.random.below(1e6));
    const kept = peerStore ?? this.brokers[as]?.peerStore ?? newPeerStore();
    const transport = this.network.transport(process, id, listen);
    const profile = { ...profileOf(as, advertise, subnet), mobile };
    const observed = observe({
      clock: process,
      random: this.random,
      transport,
      profile,
      peerStore: kept,
      ...options,
    });
    this.brokers[as] = { id, process, peerStore: kept, ...observed };
    return this.brokers[as];
  }

  /** Starts brokers that can link only in the given pairs, or in all. Returns when all is quiet. */
  async form(ids, pairs) {
    const allowed = (a, b) => pairs === undefined || pairs.includes(a + b) || pairs.includes(b + a);
    for (const a of ids) for (const b of ids) if (a !== b && !allowed(a, b)) this.network.cut(a, b);
    for (const id of ids) {
      const first = [...ids].find((other) => allowed(id, other));
      this.start(id, { join: [`${first}:7400`] });
    }
    await this.until(() => this.whole(), 20_000);
    await this.run(5000);
    this.clearEvents();
    return this.brokers;
  }

  live() {
    return Object.values(this.brokers).filter(({ process }) => process.state !== 'dead');
  }

  /** Whether the live brokers reach each other and no other. */
  whole() {
    const live = this.live();
    return live.every(
      ({ topology }) =>
        topology.distanceVector().size === live.length && live.every(({ id }) => topology.reachable(id)),
    );
  }

  events() {
    return this.live().flatMap(({ id, events }) => events.map((event) => `${id}: ${event}`));
  }

  clearEvents() {
    for (const { events } of this.live()) events.length = 0;
  }

  run(durationMs) {
    return this.scheduler.run(durationMs);
  }

  /** Fails unless the condition comes to hold within that much virtual time. */
  async until(done, limitMs) {
    if (!(await this.scheduler.until(done, limitMs))) throw new Error(`not within ${limitMs} ms: ${done}`);
  }
}

/** Starts so many brokers, spread over subnets that are far apart, and runs until they are whole. */
export async function federation(count, subnets) {
  const world = new World();
  const subnetOf = (id) => `s${Number(id.slice(1)) % subnets}`;
  const [near, far] = [
    { delayMs: 0.5, jitterMs: 0.2 },
    { delayMs: 20, jitterMs: 2 },
  ];
  world.network.quality = (from, to) => (subnetOf(from) === subnetOf(to) ? near : far);
  for (let index = 0; index < count; index++) {
    const id = `n${String(index).padStart(3, '0')}`;
    world.start(id, { subnet: subnetOf(id), join: ['n000:7400'] });
  }
  await world.run(12_000);
  expect(world.whole()).toBe(true);
  return world;
}
