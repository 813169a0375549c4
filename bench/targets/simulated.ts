/** The target of `oigy bench --simulate`: the scenario's brokers run in the simulator, on virtual time. */
import { encodeTable } from '../../broker/codec/amqp091/index.ts';
import { type Clock, sleep } from '../../runtime/index.ts';
import { parseSwitch } from '../../runtime/units/index.ts';
import { type Conditions, PERFECT } from '../cluster/index.ts';
import { fieldsOf, LocalGenerator, type Route } from '../generator/index.ts';
import type { Flow, Variant } from '../scenario/index.ts';
import {
  addressOf,
  type BrokerPlan,
  LAN_LINK,
  pluginsOf,
  type SimFeature,
  type Run,
  type SimBroker,
  type TimedRecovery,
  VHOST,
  World,
} from '../sim/index.ts';
import { routeOf } from './declare.ts';
import { simulatedDriver } from './simulated-clients.ts';
import type { Deployment, Machine, Target } from './target.ts';

const SETTINGS = ['recovery', 'proposers', 'landmark', 'subnet', 'zone'];
const STANDBY_ATTEMPTS = 2000;
const POLL_MS = 10;

function planOf({ layout, settings }: Variant, index: number): Partial<BrokerPlan> {
  const name = layout.brokers[index] as string;
  const text = (key: string, otherwise = ''): string =>
    `${(settings.get(name)?.[key] as string | undefined) ?? otherwise}`.toLowerCase();
  const neighbours = layout.links.filter((link) => link.includes(name)).map(([a, b]) => (a === name ? b : a));
  return {
    name,
    // In a mesh one address is enough.
    join: (layout.isMesh ? layout.brokers.slice(0, Math.min(index, 1)) : neighbours).map(addressOf),
    subnet: text('subnet', 'default'),
    zone: text('zone'),
    mode: text('recovery') === 'landmark' ? 'landmark' : 'proposer',
    proposers: Number(text('proposers', '2')),
    landmark: parseSwitch(text('landmark')) ?? false,
  };
}

class SimulatedDeployment implements Deployment {
  readonly machines = new Map<string, Machine>();
  readonly recoveries: readonly TimedRecovery[];
  readonly clock: Clock;
  readonly isOigy = true;
  readonly world: World;
  private readonly brokers: ReadonlyMap<string, SimBroker>;
  /** The network knows brokers by id, and a wiped broker has a new one. */
  private readonly namesById = new Map<string, string>();
  private readonly ways = new Map<string, { from: string; to: string; conditions: Conditions }>();
  private closed = false;

  constructor(variant: Variant, plugins: BrokerPlan['plugins']) {
    const { brokers, links, conditions } = variant.layout;
    const linked = new Set(links.flatMap(([a, b]) => [`${a} ${b}`, `${b} ${a}`]));
    this.world = new World(variant.seed, {
      brokers: brokers.length,
      plugins,
      segmentBytes: 1 << 20,
      each: (index) => planOf(variant, index),
      adjacent: (a, b) => linked.has(`${a} ${b}`),
    });
    this.clock = this.world.scheduler;
    this.recoveries = this.world.recoveries;
    this.brokers = new Map(this.world.brokers.map((broker) => [broker.name, broker]));
    const usual = { ...PERFECT, ...conditions };
    this.world.network.quality = (from, to) => {
      const way = this.ways.get(`${this.namesById.get(from)} ${this.namesById.get(to)}`)?.conditions ?? usual;
      return { ...way, delayMs: LAN_LINK.delayMs + way.delayMs, jitterMs: LAN_LINK.jitterMs + way.jitterMs };
    };
    for (const broker of this.world.brokers) {
      this.namesById.set(broker.id, broker.name);
      this.machines.set(broker.name, this.machineOf(broker));
    }
  }

  urls(): Map<string, string> {
    return new Map(Array.from(this.brokers.keys(), (name) => [name, name]));
  }

  async declare(flow: Flow): Promise<Route> {
    const { federation } = this.broker(flow.home).run as Run;
    const { catalog } = federation;
    const table = encodeTable(
      fieldsOf({ ...(flow.copies && { 'x-copies': flow.copies }), ...flow.queueArguments }),
    );
    const definition = { vhost: VHOST, durable: true, autoDelete: false, owner: undefined, arguments: table };
    // A queue's standby follows from its name, so names are tried until one fits.
    for (let attempt = 0; attempt < STANDBY_ATTEMPTS; attempt++) {
      const route = routeOf(flow, `${flow.name}-${attempt}`);
      const [first] = route.queues.map((name) => catalog.declareQueue({ ...definition, name }));
      await catalog.flush();
      const holders = catalog.queues.get(VHOST, first?.definition.name ?? '')?.placement.holders;
      if (flow.standby === undefined || holders?.includes(this.broker(flow.standby).id)) return route;
      if (first !== undefined) await federation.queue(first).delete({ ifUnused: false, ifEmpty: false });
    }
    throw new Error(`no queue on ${flow.home} got ${flow.standby} as its standby`);
  }

  generator(): LocalGenerator {
    const driver = simulatedDriver((name) => this.broker(name).run);
    return new LocalGenerator(this.clock, { '0-9-1': driver, '1.0': driver });
  }

  shape(from: string, to: string, conditions: Conditions): void {
    const { network } = this.world;
    const [a, b] = [this.broker(from).id, this.broker(to).id];
    this.ways.set(`${from} ${to}`, { from, to, conditions });
    if (conditions.cut) return network.cutOneWay(a, b);
    network.heal(a, b);
    if (this.ways.get(`${to} ${from}`)?.conditions.cut) network.cutOneWay(b, a);
  }

  sentBytes(name: string): number {
    const ids = Array.from(this.namesById).filter(([, each]) => each === name);
    return ids.reduce((sum, [id]) => sum + this.world.network.traffic(id).sentBytes, 0);
  }

  drive<Result>(work: Promise<Result>): Promise<Result> {
    return this.world.drive(work, () => !this.closed);
  }

  async close(): Promise<void> {
    this.closed = true;
  }

  private broker(name: string): SimBroker {
    return this.brokers.get(name) as SimBroker;
  }

  private machineOf(broker: SimBroker): Machine {
    return {
      start: async () => {
        broker.start();
        while (broker.run === undefined) await sleep(this.clock, POLL_MS);
      },
      kill: async () => broker.kill(),
      async terminate() {
        broker.run?.topology.setDraining(true);
        await broker.run?.federation.handOver();
        broker.kill();
      },
      freeze: () => broker.process?.freeze(),
      thaw: () => broker.process?.thaw(),
      wipe: async () => {
        broker.wipe();
        this.namesById.set(broker.id, broker.name);
        this.world.refuseUnlinked(broker);
        for (const { from, to, conditions } of this.ways.values()) this.shape(from, to, conditions);
      },
    };
  }
}

export const simulatedTarget = (features: readonly SimFeature[]): Target => ({
  name: 'the simulator',
  whyUnsupported({ flows, settings, idleConnections, churnPerSecond }) {
    const stray = [...settings.values()].flatMap(Object.keys).find((name) => !SETTINGS.includes(name));
    if (stray !== undefined) return `it has no setting ${stray}, only ${SETTINGS.join(', ')}`;
    if (flows.some(({ rate }) => rate === Infinity))
      return 'work takes no virtual time, so a flow needs a rate';
    if (flows.some(({ consumeArguments }) => Object.keys(consumeArguments).length > 0))
      return 'its clients take no consume-arguments';
    return idleConnections + churnPerSecond > 0 ? 'it has no AMQP connections, so no [clients]' : undefined;
  },
  async start(variant) {
    const deployment = new SimulatedDeployment(variant, await pluginsOf(features));
    await deployment.world.form();
    return deployment;
  },
});
