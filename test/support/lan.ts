import type { Ports, Site } from '../../bench/cluster/broker-process.ts';
import { NetworkNamespace } from '../../bench/cluster/namespace.ts';

const LINK_PORT = 7400;
const CHAINS = ['cuts', 'inbound'] as const;

interface LanHost {
  readonly host: NetworkNamespace;
  readonly index: number;
  readonly ports: Ports;
  /** The last byte of its address, on every network. */
  number: number;
}

const addressOf = (network: number, number: number): string => `10.78.${network}.${number}`;

/**
 * A virtual LAN for system tests. Each broker has its own network namespace, with a veth cable to each network's
 * switch. The switches are bridges in a further namespace and drop packets with nftables, so a cut is silent: neither
 * end gets an error or loses its carrier.
 */
export class Lan {
  private readonly hosts = new Map<string, LanHost>();
  private readonly networks: readonly number[];
  private lastNumber = 0;

  private constructor(
    private readonly switches: NetworkNamespace,
    networkCount: number,
  ) {
    this.networks = Array.from({ length: networkCount }, (_, network) => network);
  }

  static async start(names: readonly string[], networkCount: number): Promise<Lan> {
    const lan = new Lan(await NetworkNamespace.start(), networkCount);
    try {
      await lan.buildSwitches();
      for (const name of names) await lan.plugIn(name);
      return lan;
    } catch (error) {
      await lan.close();
      throw error;
    }
  }

  portsOf(name: string): Ports {
    return this.station(name).ports;
  }

  siteOf(name: string): Site {
    const { host, number } = this.station(name);
    return { prefix: host.prefix, addresses: this.networks.map((network) => addressOf(network, number)) };
  }

  /** Counts the other hosts to which this broker has a TCP connection on that network. */
  async peersOf(name: string, network: number): Promise<number> {
    const remote = await this.station(name).host.remoteAddresses();
    const hosts = Array.from(this.hosts.values());
    return hosts.filter(({ number }) => remote.includes(addressOf(network, number))).length;
  }

  /** Drops all that this broker sends or is sent, on one network or on all. */
  async cut(name: string, network?: number): Promise<void> {
    const cables = (network === undefined ? this.networks : [network]).map((each) => this.cable(name, each));
    await this.drop(
      'cuts',
      cables.flatMap((cable) => [`iifname ${cable}`, `oifname ${cable}`]),
    );
  }

  /** Drops new connections to this broker, as NAT would. */
  async blockInbound(name: string): Promise<void> {
    await this.drop(
      'inbound',
      this.networks.map((each) => `oifname ${this.cable(name, each)} tcp flags & (syn|ack) == syn`),
    );
  }

  /** Ends every cut. */
  async heal(): Promise<void> {
    await this.switches.run('nft', ['flush chain bridge faults cuts']);
  }

  /** Gives the broker's host new addresses, which no host has had before. */
  async renumber(name: string): Promise<void> {
    const station = this.station(name);
    station.number = ++this.lastNumber;
    await station.host.run('ip', [
      ...this.networks.flatMap((network) => [
        `address flush dev eth${network}`,
        `address add ${addressOf(network, station.number)}/24 dev eth${network}`,
        `link set eth${network} up`,
      ]),
      'route add 224.0.0.0/4 dev eth0',
    ]);
  }

  async close(): Promise<void> {
    const hosts = Array.from(this.hosts.values(), ({ host }) => host);
    await Promise.all([this.switches, ...hosts].map((host) => host.close()));
  }

  private async buildSwitches(): Promise<void> {
    await this.switches.run(
      'ip',
      this.networks.map((network) => `link add switch${network} up type bridge`),
    );
    await this.switches.run('nft', [
      'add table bridge faults',
      ...CHAINS.map((chain) => `add chain bridge faults ${chain} { type filter hook forward priority 0; }`),
    ]);
  }

  private async plugIn(name: string): Promise<void> {
    const host = await NetworkNamespace.start();
    const ports = { amqp: 0, listen: LINK_PORT, http: 0 };
    this.hosts.set(name, { host, index: this.hosts.size, ports, number: 0 });
    await host.run('ip', ['link set lo up']);
    ports.amqp = await host.forwardPort();
    ports.http = await host.forwardPort();
    for (const network of this.networks) {
      const cable = this.cable(name, network);
      await this.switches.run('ip', [
        `link add ${cable} type veth peer name eth${network} netns ${host.pid}`,
        `link set ${cable} master switch${network} up`,
      ]);
    }
    await this.renumber(name);
  }

  private async drop(chain: (typeof CHAINS)[number], matches: readonly string[]): Promise<void> {
    await this.switches.run(
      'nft',
      matches.map((match) => `add rule bridge faults ${chain} ${match} drop`),
    );
  }

  private cable(name: string, network: number): string {
    return `cable${this.station(name).index}net${network}`;
  }

  private station(name: string): LanHost {
    const station = this.hosts.get(name);
    if (station === undefined) throw new Error(`no host was made for broker ${name}`);
    return station;
  }
}
