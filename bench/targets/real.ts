/** The targets that are reached over real sockets. */
import { randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { stringify } from 'smol-toml';
import type { RecoveryRecord } from '../../recovery/index.ts';
import type { BrokerProcess } from '../cluster/broker-process.ts';
import { Cluster } from '../cluster/cluster.ts';
import { sharedClock } from '../generator/clock.ts';
import type { Route } from '../generator/driver.ts';
import { forkGenerator, type GeneratorProcess } from '../generator/process.ts';
import { queueOn } from '../load/placing.ts';
import { findPrefix, type RabbitMqCluster, startRabbitMqCluster } from '../rabbitmq/server.ts';
import { type Flow, shapesLinks } from '../scenario/scenario.ts';
import { declare, routeOf, undeclare } from './declare.ts';
import type { Machine, Recovered, Remains, Stage, Target } from './target.ts';

const MOST_PROCESSES = 50;

export interface Programs {
  /** The path of the `oigy` program. */
  readonly program: string;
  /** The Node that runs the brokers, if not this one. */
  readonly node?: string | undefined;
  /** Takes each line that a broker logs. */
  readonly onLog?: ((broker: string, line: string) => void) | undefined;
}

/** What they all share: the machine's clock, and generators in processes of their own. */
function realStage(program: string, close: () => Promise<unknown>): Omit<Stage, 'urls' | 'declare'> {
  const generators: GeneratorProcess[] = [];
  return {
    clock: sharedClock,
    machines: new Map(),
    recoveries: [],
    isOigy: false,
    generator() {
      const generator = forkGenerator(program);
      generators.push(generator);
      return generator;
    },
    async close() {
      for (const generator of generators) generator.kill();
      await close();
    },
  };
}

/** A record has no time, so it gets that of the line that its broker logs. */
function watchRecoveries(broker: BrokerProcess, found: Recovered[]): void {
  broker.printed.on((line) => {
    if (!line.includes('"msg":"recovered a broker"')) return;
    const endMs = sharedClock.now();
    const { failed } = JSON.parse(line) as { failed: string };
    const isNew = ({ id, winner, failed: name }: RecoveryRecord): boolean =>
      winner === broker.name && name === failed && !found.some(({ record }) => record.id === id);
    broker.get<RecoveryRecord[]>('/api/recoveries').then(
      (records) =>
        found.push(
          ...records
            .filter(isNew)
            .slice(-1)
            .map((record) => ({ endMs, record })),
        ),
      // It has failed in its turn.
      () => undefined,
    );
  });
}

async function mostReserved(broker: BrokerProcess): Promise<number> {
  type Hop = { from: string; to: string; bytes_per_second: number };
  const hops = (await broker.get<{ path: Hop[] }[]>('/api/subscriptions')).flatMap(({ path }) => path);
  const reservedOn = ({ from, to }: Hop): number =>
    hops.reduce((sum, hop) => sum + (hop.from === from && hop.to === to ? hop.bytes_per_second : 0), 0);
  return hops.reduce((most, hop) => Math.max(most, reservedOn(hop)), 0);
}

async function remainsOf(broker: BrokerProcess): Promise<Remains> {
  const text = await broker.getText('/metrics?queues=0');
  const metric = (name: string): number => Number(new RegExp(`^oigy_${name} (.+)$`, 'm').exec(text)?.[1]);
  return { tombstones: metric('catalog_tombstones'), settledRanges: metric('store_settled_ranges') };
}

function machineOf(broker: BrokerProcess): Machine {
  return Object.assign(broker, {
    wipe: () => rm(broker.directory, { recursive: true, force: true }),
    remains: () => remainsOf(broker),
  });
}

async function declareOn(cluster: Cluster, flow: Flow): Promise<Route> {
  const copies = flow.copies === undefined ? undefined : { 'x-copies': flow.copies };
  const make = (url: string, stem: string): Promise<Route> =>
    declare(url, flow, routeOf(flow, stem), copies ?? {});
  if (flow.standby === undefined) return make(cluster.broker(flow.home).amqpUrl, flow.name);
  let tried: Route | undefined;
  await queueOn(cluster, flow.home, flow.standby, flow.name, async (url, stem) => {
    if (tried !== undefined) await undeclare(url, tried);
    tried = await make(url, stem);
  });
  return tried as Route;
}

export function oigyTarget({ program, node, onLog }: Programs): Target {
  return {
    name: 'oigy',
    objection: ({ layout }) =>
      layout.brokers.length > MOST_PROCESSES ? `over ${MOST_PROCESSES} brokers need --simulate` : undefined,
    async start(variant) {
      const { brokers: names, links, conditions } = variant.layout;
      const cluster = await Cluster.start({
        program,
        node,
        names,
        configuration: (name) => stringify({ ...variant.settings.get(name) }),
        ...(shapesLinks(variant) && { links, conditions, flags: () => ['--no-mdns'] }),
      });
      const recoveries: Recovered[] = [];
      for (const broker of cluster.brokers) {
        watchRecoveries(broker, recoveries);
        for (const line of broker.log) onLog?.(broker.name, line);
        broker.printed.on((line) => onLog?.(broker.name, line));
      }
      return {
        ...realStage(program, () => cluster.close()),
        machines: new Map(cluster.brokers.map((broker) => [broker.name, machineOf(broker)])),
        recoveries,
        isOigy: true,
        urls: () => new Map(cluster.brokers.map(({ name, amqpUrl }) => [name, amqpUrl])),
        declare: (flow) => declareOn(cluster, flow),
        reservedBytesPerSecond: () => mostReserved(cluster.brokers[0] as BrokerProcess),
        shape: (from, to, wanted) => cluster.network.shapeOneWay(from, to, wanted),
      };
    },
  };
}

/** Throws if there is no RabbitMQ to start. With `running` nodes, runs use those and only delete their queues. */
export function rabbitMqTarget({ program }: Programs, running?: RabbitMqCluster): Target {
  findPrefix();
  return {
    name: 'RabbitMQ',
    objection(variant) {
      if (shapesLinks(variant))
        return "RabbitMQ's links don't pass through the proxy: use a mesh, and faults of brokers";
      if (variant.faults.some(({ kind }) => kind === 'wipe'))
        return "a RabbitMQ node can't be wiped and rejoin by itself";
      return variant.layout.brokers.length > 7 ? 'it starts at most seven RabbitMQ nodes' : undefined;
    },
    async start({ layout: { brokers } }) {
      const cluster = running ?? (await startRabbitMqCluster(brokers.length));
      const machines = new Map(cluster.nodes.map((node, at) => [brokers[at] as string, node]));
      const urls = new Map(Array.from(machines, ([name, { amqpUrl }]) => [name, amqpUrl]));
      const tidying: (() => Promise<void>)[] = [];
      return {
        ...realStage(program, () => (running ? Promise.all(tidying.map((tidy) => tidy())) : cluster.close())),
        machines,
        urls: () => urls,
        async declare(flow) {
          const route = routeOf(flow, flow.name);
          tidying.push(() => undeclare(urls.get(flow.home) as string, route));
          // A node may hear of a queue after its declare has been answered, unless it is asked too.
          for (const broker of new Set([flow.home, ...flow.from, ...flow.to]))
            await declare(urls.get(broker) as string, flow, route, { 'x-queue-type': flow.rabbitmqQueue });
          return route;
        },
      };
    },
  };
}

/** The scenario's brokers take the URLs in turn. The queues get names of their own, and are deleted afterwards. */
export function urlTarget({ program }: Programs, given: readonly string[]): Target {
  return {
    name: new URL(given[0] as string).host,
    objection: (variant) =>
      variant.faults.length > 0 || shapesLinks(variant)
        ? 'faults and shaped links need brokers that the benchmark starts'
        : undefined,
    async start({ layout }) {
      const urls = new Map(layout.brokers.map((name, at) => [name, given[at % given.length] as string]));
      const prefix = `oigy-bench.${randomBytes(4).toString('hex')}`;
      const made: Route[] = [];
      // A broker that can't be reached has had its error.
      const tidy = (): Promise<unknown> =>
        Promise.allSettled(made.map((route) => undeclare(given[0] as string, route)));
      return {
        ...realStage(program, tidy),
        urls: () => urls,
        declare(flow) {
          const route = routeOf(flow, `${prefix}.${flow.name}`);
          if (flow.address === undefined) made.push(route);
          return declare(urls.get(flow.home) as string, flow, route, {});
        },
      };
    },
  };
}
