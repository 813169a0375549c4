import type { ConfirmChannel } from 'amqplib';
import { stringify } from 'smol-toml';
import { type BrokerProcess, Cluster } from '../cluster/index.ts';
import { connect091 } from '../load/index.ts';
import { Network, type Site, type Uplink } from './network.ts';
import type { Trial } from './trial.ts';

const LINK_PORT = 7400;
/** Brokers that have just met go on exchanging state and closing spare links for a while. */
const SETTLING_MS = 30_000;

interface Host {
  readonly site: Site;
  readonly address: string;
  readonly flags: readonly string[];
}

interface Layout {
  /** Where AMQP clients of other sites can connect. */
  readonly clientHost?: string;
  /** The first site also takes links at `wss://` on port 443, and the others join it there. */
  readonly overWss?: boolean | undefined;
  /** The `oigy` that its brokers begin with, if not this one. */
  readonly program?: string | undefined;
}

/** One federation of real brokers at sites. Each has default settings, its site's name, and addresses to join. */
export class Federation {
  private readonly hosts = new Map<string, Host>();
  private cluster!: Cluster;

  private constructor(
    private readonly trial: Trial,
    private readonly layout: Layout,
  ) {}

  static async start(trial: Trial, layout: Layout = {}): Promise<Federation> {
    const federation = new Federation(trial, layout);
    const { node, settings, onLog } = trial.options;
    const { program = trial.options.program, clientHost } = layout;
    const hostOf = (name: string): Host => federation.hosts.get(name) as Host;
    federation.cluster = await Cluster.start({
      program,
      node,
      onLog,
      names: [],
      joinsByFlags: true,
      configuration: () => stringify({ ...settings }),
      siteOf: (name) => ({
        prefix: hostOf(name).site.namespace.prefix,
        addresses: [hostOf(name).address],
        clientHost,
      }),
      flags: (name) => hostOf(name).flags,
    });
    trial.defer(() => federation.cluster.close());
    return federation;
  }

  get brokers(): readonly BrokerProcess[] {
    return this.cluster.brokers;
  }

  at(site: Site): BrokerProcess[] {
    return this.brokers.filter(({ name }) => this.hosts.get(name)?.site === site);
  }

  /** Starts brokers with names such as `field-1`. Each joins the federation's first broker and its own site's. */
  async populate(site: Site, count: number, flags = ['--subnet', site.name]): Promise<BrokerProcess[]> {
    for (let number = 1; number <= count; number++) {
      const name = `${site.name}-${number}`;
      const address = await site.addHost();
      this.hosts.set(name, { site, address, flags: [...flags, ...this.linkFlags(site, address)] });
      const [amqp, http] = [await site.namespace.forwardPort(), await site.namespace.forwardPort()];
      await this.cluster.add(name, { amqp, http, listen: LINK_PORT }).start();
      this.trial.lastStartMs = performance.now();
    }
    return this.at(site);
  }

  /** Waits until these brokers, by default all that run, see each other. */
  async met(brokers = this.brokers.filter(({ ready }) => ready)): Promise<void> {
    for (const broker of brokers) {
      const seesAll = async (): Promise<boolean> => {
        const nodes = await broker.get<{ name: string; running: boolean }[]>('/api/nodes');
        return brokers.every(({ name }) => nodes.some((node) => node.name === name && node.running));
      };
      if (!(await this.trial.until(seesAll))) throw new Error(`${broker.name} doesn't see the other brokers`);
    }
  }

  /** A site's two brokers: first one that has a connection to another site, and then the other. */
  async gatewayFirst(site: Site): Promise<[BrokerProcess, BrokerProcess]> {
    const pids = await site.connectedPids();
    const rank = ({ pid }: BrokerProcess): number => (pids.includes(pid as number) ? 0 : 1);
    return this.at(site).sort((a, b) => rank(a) - rank(b)) as [BrokerProcess, BrokerProcess];
  }

  private linkFlags(site: Site, address: string): string[] {
    const { overWss } = this.layout;
    const [first] = this.hosts.values();
    const nearby = this.at(site)
      .slice(0, 1)
      .flatMap(({ linkAddress }) => ['--join', linkAddress]);
    if (first === undefined || first.site === site)
      return overWss ? [...nearby, '--listen', `wss://${address}`] : nearby;
    return ['--join', overWss ? `wss://${first.address}` : `${first.address}:${LINK_PORT}`, ...nearby];
  }
}

export interface Pair {
  readonly network: Network;
  readonly centre: Site;
  readonly field: Site;
}

/** A centre, and a field site behind the uplink, without brokers. */
export async function startPair(trial: Trial, uplink: Uplink = {}): Promise<Pair> {
  const network = await Network.start(trial);
  return { network, centre: await network.addSite('centre'), field: await network.addSite('field', uplink) };
}

export interface TwoSites extends Pair {
  readonly federation: Federation;
  /** Each site's gateway, and then its other broker. */
  readonly atCentre: readonly [BrokerProcess, BrokerProcess];
  readonly atField: readonly [BrokerProcess, BrokerProcess];
}

/** The layout of most cases: one federation with two brokers at the centre and two in the field. */
export async function startTwoSites(trial: Trial, uplink: Uplink = {}, program?: string): Promise<TwoSites> {
  const pair = await startPair(trial, uplink);
  const federation = await Federation.start(trial, { overWss: uplink.only443, program });
  for (const site of [pair.centre, pair.field]) await federation.populate(site, 2);
  await federation.met();
  await settle(trial);
  const [atCentre, atField] = [
    await federation.gatewayFirst(pair.centre),
    await federation.gatewayFirst(pair.field),
  ];
  return { ...pair, federation, atCentre, atField };
}

export function settle(trial: Trial): Promise<void> {
  return trial.sleep(Math.min(SETTLING_MS, trial.durationMs / 4));
}

/** A channel of amqplib, on a connection of its own. */
export async function channelTo(trial: Trial, broker: BrokerProcess): Promise<ConfirmChannel> {
  const { model, watched } = await connect091(broker.amqpUrl);
  trial.defer(() => watched.close());
  const channel = await model.createConfirmChannel();
  return channel.on('error', (error: Error) => trial.say(`${broker.name}: ${error.message}`));
}

/** Declares durable queues at a broker, each bound to `amq.topic` by the key, and waits until the others know them. */
export async function declare(
  trial: Trial,
  broker: BrokerProcess,
  queues: readonly string[],
  key: string,
  others: readonly BrokerProcess[],
): Promise<void> {
  const channel = await channelTo(trial, broker);
  for (const queue of queues) {
    await channel.assertQueue(queue, { durable: true });
    await channel.bindQueue(queue, 'amq.topic', key);
  }
  for (const other of others) await learned(trial, other, queues);
}

/** Waits until a broker has a binding to each of these queues. Asking that sends nothing over a link. */
export async function learned(trial: Trial, broker: BrokerProcess, queues: readonly string[]): Promise<void> {
  const knowsAll = async (): Promise<boolean> => {
    const rows = await broker.get<{ source: string; destination: string }[]>('/api/bindings');
    return queues.every((queue) => rows.some((row) => row.source !== '' && row.destination === queue));
  };
  if (!(await trial.until(knowsAll))) throw new Error(`${broker.name} didn't learn of ${queues.join(', ')}`);
}
