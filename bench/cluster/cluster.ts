import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { seededRandom } from '../../runtime/index.ts';
import { waitFor } from '../wait.ts';
import { BrokerProcess, type Executable, LOOPBACK, type Ports, type Site } from './broker-process.ts';
import { type Link, ProxiedNetwork } from './network.ts';
import { Reaper } from './reaper.ts';
import type { Conditions } from './link-shaper.ts';

export interface ClusterOptions extends Executable {
  readonly names: readonly string[];
  /** If given, brokers reach each other only over these links, through fault proxies. Otherwise they link directly. */
  readonly links?: readonly Link[];
  /** The delay and bandwidth of those links at the start. */
  readonly conditions?: Partial<Conditions>;
  /** Where a broker runs, if not on loopback. System tests put each into a network namespace. */
  readonly siteOf?: (name: string) => Site;
  /** The ports to try first, for the broker with this index in `names`. */
  readonly ports?: (index: number) => Ports;
  /** `flags` gives the addresses to join. Otherwise a broker joins the first that is running. */
  readonly joinsByFlags?: boolean;
  /** Further flags of `oigy start`. */
  readonly flags?: (name: string) => readonly string[];
  /** The text of a broker's configuration file. */
  readonly configuration?: (name: string) => string;
  /** Takes each line that a broker logs. */
  readonly onLog?: ((broker: string, line: string) => void) | undefined;
}

/** A row of `GET /api/queues`. */
export interface QueueRow {
  readonly name: string;
  readonly node: string;
  readonly members: readonly string[];
  readonly messages: number;
}

const ANY_PORTS: Ports = { amqp: 0, listen: 0, http: 0 };

/** A federation of real broker processes, with their data in a temporary directory that `close` removes. */
export class Cluster {
  readonly key = randomBytes(32).toString('hex');
  readonly brokers: BrokerProcess[] = [];
  private proxied: ProxiedNetwork | undefined;
  private readonly reaper: Reaper;

  private constructor(
    private readonly options: ClusterOptions,
    readonly directory: string,
  ) {
    this.reaper = new Reaper(directory);
  }

  /** Resolves once every broker sees every other. */
  static async start(options: ClusterOptions): Promise<Cluster> {
    const cluster = new Cluster(options, await mkdtemp(join(tmpdir(), 'oigy-')));
    try {
      await cluster.launch();
      return cluster;
    } catch (error) {
      await cluster.close();
      throw error;
    }
  }

  get network(): ProxiedNetwork {
    if (this.proxied === undefined) throw new Error('this cluster was started without links to shape');
    return this.proxied;
  }

  broker(name: string): BrokerProcess {
    const broker = this.brokers.find((each) => each.name === name);
    if (broker === undefined) throw new Error(`the cluster has no broker ${name}`);
    return broker;
  }

  /** Adds a broker without starting it. When started, it joins those that are running. */
  add(name: string, ports = ANY_PORTS, key = this.key): BrokerProcess {
    const configuration = this.options.configuration?.(name);
    const file = join(this.directory, `${this.brokers.length}.toml`);
    if (configuration !== undefined) writeFileSync(file, configuration);
    const broker = new BrokerProcess(name, ports, {
      program: this.options.program,
      node: this.options.node,
      nodeFlags: this.options.nodeFlags,
      directory: join(this.directory, String(this.brokers.length)),
      key,
      reaper: this.reaper,
      site: () => this.options.siteOf?.(name) ?? LOOPBACK,
      flags: () => [
        ...(this.proxied?.flags(name) ?? this.joinFlags()),
        ...(configuration === undefined ? [] : ['--config', file]),
        ...(this.options.flags?.(name) ?? []),
      ],
    });
    broker.printed.on((line) => this.options.onLog?.(broker.name, line));
    this.brokers.push(broker);
    return broker;
  }

  /** Resolves once the brokers that are running all see each other. */
  async federated(): Promise<void> {
    const running = this.brokers.filter((broker) => broker.ready);
    for (const broker of running) {
      await waitFor(`${broker.name} to see the other brokers`, async () => {
        const nodes = await broker.get<{ name: string; running: boolean }[]>('/api/nodes');
        return running.every(({ name }) => nodes.some((node) => node.name === name && node.running));
      });
    }
  }

  /** Resolves once the brokers that are running agree on every queue's home and standby. */
  async agreed(): Promise<void> {
    await this.federated();
    const viewOf = async (broker: BrokerProcess): Promise<string | undefined> => {
      const rows = await broker.get<QueueRow[]>('/api/queues');
      if (rows.some(({ members }) => members.length < 2)) return undefined;
      return JSON.stringify(rows.map(({ name, members }) => JSON.stringify([name, members])).sort());
    };
    await waitFor('the brokers to agree on the placements', async () => {
      const views = await Promise.all(this.brokers.filter((broker) => broker.ready).map(viewOf));
      return views.every((view) => view !== undefined && view === views[0]);
    });
  }

  /** Resolves with a queue's row once `isWanted` accepts it, as the broker named `asked` reports it. */
  placed(asked: string, queue: string, isWanted: (row: QueueRow) => boolean): Promise<QueueRow> {
    return waitFor(`the placement of ${queue} on ${asked}`, async () => {
      const rows = await this.broker(asked).get<QueueRow[]>('/api/queues');
      return rows.find((row) => row.name === queue && isWanted(row));
    });
  }

  /** Kills the brokers and removes their data. */
  async close(): Promise<void> {
    await Promise.all(this.brokers.map((broker) => broker.kill()));
    await Promise.all([this.proxied?.close(), this.reaper.close()]);
  }

  private async launch(): Promise<void> {
    const { names, links, conditions = {}, ports } = this.options;
    for (const [index, name] of names.entries()) this.add(name, ports?.(index));
    const portOf = (name: string): number => (this.broker(name).ready ? this.broker(name).ports.listen : 0);
    if (links !== undefined) this.proxied = await ProxiedNetwork.start(links, portOf, seededRandom(1));
    for (const [a, b] of links ?? []) this.network.shape(a, b, conditions);
    for (const broker of this.brokers) await broker.start();
    await this.federated();
  }

  /** One address is enough: a broker learns the others from there. */
  private joinFlags(): string[] {
    const first = this.brokers.find((broker) => broker.ready);
    return first === undefined || this.options.joinsByFlags ? [] : ['--join', first.linkAddress];
  }
}
