/** The targets that are reached over real sockets: oigy's processes, RabbitMQ's, and a broker at a given URL. */
import { randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { stringify } from 'smol-toml';
import type { RecoveryRecord } from '../../recovery/index.ts';
import { sleep } from '../../runtime/index.ts';
import { type BrokerProcess, Cluster, type ClusterOptions } from '../cluster/index.ts';
import { forkGenerator, type GeneratorProcess, type Route, sharedClock } from '../generator/index.ts';
import { queueOn } from '../load/index.ts';
import { findPrefix, type RabbitMqCluster, startRabbitMqCluster } from '../rabbitmq/index.ts';
import { type Arguments, type Flow, shapesLinks } from '../scenario/index.ts';
import type { TimedRecovery } from '../sim/index.ts';
import { declare, routeOf, undeclare } from './declare.ts';
import type { Deployment, GarbageCounts, Machine, Target } from './target.ts';

const MAX_PROCESSES = 50;
/** A recovery's record is asked for this much later, so that answering doesn't lengthen the pause that is measured. */
const RECORD_DELAY_MS = 200;

export interface Programs extends Pick<ClusterOptions, 'program' | 'node' | 'onLog'> {
  /** See `Deployment`. It comes from the feature that makes reservations. */
  readonly reservedBytesPerSecond?: ((broker: BrokerProcess) => Promise<number>) | undefined;
}

/** What the real targets share: the machine's clock, and generators in processes of their own. */
function realDeployment(
  program: string,
  close: () => Promise<unknown>,
): Omit<Deployment, 'urls' | 'declare'> {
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

/**
 * Collects the recoveries that a broker carries out. A record has no time, so it gets that of the broker's log line.
 */
function watchRecoveries(broker: BrokerProcess, found: TimedRecovery[]): void {
  broker.printed.on((line) => {
    if (!line.includes('"msg":"recovered a broker"')) return;
    const endMs = sharedClock.now();
    const { failed } = JSON.parse(line) as { failed: string };
    const isNew = ({ id, winner, failed: name }: RecoveryRecord): boolean =>
      winner === broker.name && name === failed && !found.some(({ record }) => record.id === id);
    const asking = sleep(sharedClock, RECORD_DELAY_MS).then(() =>
      broker.get<RecoveryRecord[]>('/api/recoveries'),
    );
    asking.then(
      (records) => {
        const record = records.findLast(isNew);
        if (record !== undefined) found.push({ endMs, record });
      },
      // This broker has failed too by now.
      () => undefined,
    );
  });
}

async function garbageCountsOf(broker: BrokerProcess): Promise<GarbageCounts> {
  const text = await broker.getText('/metrics?queues=0');
  const metric = (name: string): number => Number(new RegExp(`^oigy_${name} (.+)$`, 'm').exec(text)?.[1]);
  return { tombstones: metric('catalog_tombstones'), settledRanges: metric('store_settled_ranges') };
}

function machineOf(broker: BrokerProcess): Machine {
  return Object.assign(broker, {
    wipe: () => rm(broker.directory, { recursive: true, force: true }),
    garbageCounts: () => garbageCountsOf(broker),
  });
}

async function declareOn(cluster: Cluster, flow: Flow): Promise<Route> {
  const copies: Arguments = flow.copies === undefined ? {} : { 'x-copies': flow.copies };
  const make = (url: string, stem: string): Promise<Route> => declare(url, flow, routeOf(flow, stem), copies);
  if (flow.standby === undefined) return make(cluster.broker(flow.home).amqpUrl, flow.name);
  let tried: Route | undefined;
  await queueOn(cluster, flow.home, flow.standby, flow.name, async (url, stem) => {
    if (tried !== undefined) await undeclare(url, tried);
    tried = await make(url, stem);
  });
  return tried as Route;
}

export function oigyTarget({ program, node, onLog, reservedBytesPerSecond }: Programs): Target {
  return {
    name: 'oigy',
    whyUnsupported: ({ layout }) =>
      layout.brokers.length > MAX_PROCESSES ? `over ${MAX_PROCESSES} brokers need --simulate` : undefined,
    async start(variant) {
      const { brokers: names, links, conditions } = variant.layout;
      const cluster = await Cluster.start({
        program,
        node,
        names,
        onLog,
        configuration: (name) => stringify({ ...variant.settings.get(name) }),
        ...(shapesLinks(variant) && { links, conditions, flags: () => ['--no-mdns'] }),
      });
      const recoveries: TimedRecovery[] = [];
      for (const broker of cluster.brokers) watchRecoveries(broker, recoveries);
      return {
        ...realDeployment(program, () => cluster.close()),
        machines: new Map(cluster.brokers.map((broker) => [broker.name, machineOf(broker)])),
        recoveries,
        isOigy: true,
        urls: () => new Map(cluster.brokers.map(({ name, amqpUrl }) => [name, amqpUrl])),
        declare: (flow) => declareOn(cluster, flow),
        reservedBytesPerSecond: async () =>
          (await reservedBytesPerSecond?.(cluster.brokers[0] as BrokerProcess)) ?? 0,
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
    whyUnsupported(variant) {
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
      const cleanUps: (() => Promise<void>)[] = [];
      return {
        ...realDeployment(program, () =>
          running ? Promise.all(cleanUps.map((cleanUp) => cleanUp())) : cluster.close(),
        ),
        machines,
        urls: () => urls,
        async declare(flow) {
          const route = routeOf(flow, flow.name);
          cleanUps.push(() => undeclare(urls.get(flow.home) as string, route));
          // A node may learn of a queue only after the declare has been answered, so each client's node declares it
          // too.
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
    whyUnsupported: (variant) =>
      variant.faults.length > 0 || shapesLinks(variant)
        ? 'faults and shaped links need brokers that the benchmark starts'
        : undefined,
    async start({ layout }) {
      const urls = new Map(layout.brokers.map((name, at) => [name, given[at % given.length] as string]));
      const prefix = `oigy-bench.${randomBytes(4).toString('hex')}`;
      const made: Route[] = [];
      // A broker that can't be reached has failed the run already, so errors are ignored here.
      const cleanUp = (): Promise<unknown> =>
        Promise.allSettled(made.map((route) => undeclare(given[0] as string, route)));
      return {
        ...realDeployment(program, cleanUp),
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
