/** Simulated brokers that have a topology and flows, and nothing above them. */
import { type Flow, Flows, type Op } from '../../../../../broker/federation/flow/index.ts';
import { TaskScheduler } from '../../../../../broker/federation/scheduler.ts';
import { Message, NO_TTL } from '../../../../../broker/model/index.ts';
import type { Random } from '../../../../../runtime/index.ts';
import type { LinkQuality, Uplink } from '../../../../../bench/sim/network.ts';
import { World } from '../../../../topology/harness.ts';

export const LAN = { delayMs: 0.5 };
export const RADIO = { delayMs: 300, bytesPerSecond: 8000 };

export function messageOf(body: Buffer, properties = Buffer.alloc(2)) {
  return new Message(0, 'readings', 'station.7', true, 0, NO_TTL, properties, body);
}

export function carry(counter: number, message: Message): Op {
  return { type: 'carry', source: 2 ** 50 + 12_345, counter, ageMs: 0, again: false, message };
}

/** 200 bytes of JSON with values that vary, under properties with a content type, a random id and a time. */
export function reading(random: Random, index: number) {
  const value = (mean: number, spread: number) => Number((mean + spread * random.float()).toFixed(2));
  const fields = {
    station: `station-${random.below(20)}`,
    sequence: index,
    time: new Date(1_800_000_000_000 + index * 100 + random.below(9)).toISOString(),
    temperature: value(10, 15),
    humidity: value(40, 40),
    pressure: value(990, 40),
    wind: { speed: value(0, 20), direction: random.below(360) },
    battery: value(3, 1),
    status: 'ok',
  };
  const properties = Buffer.from(
    `\x90\xc0\x10application/json\x02\x10${random.bytes(8).toString('hex')}`,
    'latin1',
  );
  return messageOf(Buffer.from(JSON.stringify(fields).padEnd(200)), properties);
}

/** One end of a flow, with all that it has heard. */
export class End {
  flow!: Flow;
  readonly ops: Op[] = [];
  closes = 0;
  heard: (op: Op) => void = () => {};

  get messages() {
    return this.ops.flatMap((op) => ('message' in op ? [op.message] : []));
  }

  onOp(op: Op) {
    this.ops.push(op);
    this.heard(op);
  }

  onClose() {
    this.closes++;
  }

  /** Sends these messages while the flow isn't congested, and returns a function that counts those sent. */
  pump(messages: readonly Message[]) {
    let sent = 0;
    const run = () => {
      while (sent < messages.length && !this.flow.congested) this.flow.send(carry(sent, messages[sent++]!));
      if (sent < messages.length) this.flow.whenClear(run);
    };
    run();
    return () => sent;
  }
}

export interface SitesPlan {
  /** The pairs that can link, such as `ab`, each with its quality. */
  readonly links: Record<string, LinkQuality>;
  /** The brokers of each site, such as `ab`. */
  readonly sites: readonly string[];
  readonly options?: Record<string, object>;
  /** The pairs that are cut from the start. */
  readonly cut?: readonly string[];
}

export const TWO_SITES = { sites: ['ab', 'cd'], links: { ab: LAN, bc: RADIO, cd: LAN } };

export async function sites({ links, sites: members, options, cut = [] }: SitesPlan) {
  const world = new World();
  for (const [a, b] of cut) world.network.cut(a!, b!);
  const ids = members.join('').split('');
  const qualityOf = (a: string, b: string) => links[a + b] ?? links[b + a];
  const brokers: Record<string, { flows: Flows; accepted: End[]; onAccept(end: End): void }> = {};
  const uplinks = new Map<string, Uplink>();
  world.network.quality = (a, b) => ({ ...(qualityOf(a, b) ?? LAN), uplink: uplinks.get(a + b)! });
  for (const a of ids) {
    for (const b of ids) {
      uplinks.set(a + b, { busyUntilMs: 0, bytes: 0 });
      if (qualityOf(a, b) === undefined) world.network.refuse(a, b);
    }
  }
  const start = (id: string) => {
    const join = ids.filter((other) => qualityOf(id, other)).map((other) => `${other}:7400`);
    const subnet = members.find((site) => site.includes(id));
    const { topology, process } = world.start(id, { subnet, join, ...options?.[id] });
    const flows = new Flows(topology, new TaskScheduler(process), (flow, first) => {
      const end = Object.assign(new End(), { flow });
      flow.handler = end;
      end.ops.push(first);
      brokers[id]!.accepted.push(end);
      brokers[id]!.onAccept(end);
    });
    brokers[id] = { flows, accepted: [], onAccept() {} };
  };
  for (const id of ids) start(id);
  await world.until(() => world.whole(), 120_000);
  await world.run(20_000);

  let queues = 0;
  const open = (from: string, to: string, first: Partial<Op> & { vhost?: string } = {}) => {
    const end = new End();
    const key = `q["${first.vhost ?? '/'}","queue-${queues++}"]1.0`;
    const op = { type: 'hold', key, placement: PLACEMENT, ...first } as Op;
    end.flow = brokers[from]!.flows.open(to, op, end);
    return Object.assign(end, { key: (op as { key: string }).key });
  };
  return {
    world,
    brokers,
    start,
    open,
    /** Opens a flow, and returns both its ends. */
    async connect(from: string, to: string, first?: Parameters<typeof open>[2]) {
      const known = brokers[to]!.accepted.length;
      const near = open(from, to, first);
      const find = () => brokers[to]!.accepted.slice(known).find(({ ops }) => ops[0]!.key === near.key);
      await world.until(() => find() !== undefined, 30_000);
      return [near, find()!] as const;
    },
    /** The bytes that have crossed between two brokers, both ways, with headers. */
    bytes: (pair: string) => uplinks.get(pair)!.bytes + uplinks.get(pair[1]! + pair[0]!)!.bytes,
    nowMs: () => world.scheduler.now(),
    complaints: () => world.live().flatMap(({ complaints }) => complaints),
  };
}

const PLACEMENT = { home: 'a', epoch: 1, revision: 0, holders: ['a'] };
