import type { Random } from '../../runtime/index.ts';
import { type Proxy, startProxy } from './proxy.ts';
import { type Conditions, PERFECT, LinkShaper } from './link-shaper.ts';

export type Link = readonly [string, string];

/**
 * The links between a cluster's brokers, each through a fault proxy. A broker is told only of its own proxies and
 * advertises a port that hangs up, so no broker can learn an address that bypasses the faults.
 */
export class ProxiedNetwork {
  private readonly shapers = new Map<string, LinkShaper>();
  private readonly proxies: { readonly from: string; readonly proxy: Proxy }[] = [];

  private constructor(private readonly deadEnd: Proxy) {}

  static async start(
    links: readonly Link[],
    portOf: (broker: string) => number,
    random: Random,
  ): Promise<ProxiedNetwork> {
    const network = new ProxiedNetwork(await startProxy());
    const directions = links.flatMap(([a, b]): Link[] => [[a, b] as const, [b, a] as const]);
    for (const [from, to] of directions) network.shapers.set(`${from}\0${to}`, new LinkShaper(random));
    for (const [from, to] of directions) {
      const route = {
        port: () => portOf(to),
        there: network.shaper(from, to),
        back: network.shaper(to, from),
      };
      network.proxies.push({ from, proxy: await startProxy(route) });
    }
    return network;
  }

  /** The flags that put a broker on this network. */
  flags(broker: string): string[] {
    const own = this.proxies.filter(({ from }) => from === broker);
    const joins = own.flatMap(({ proxy }) => ['--join', `127.0.0.1:${proxy.port}`]);
    return ['--advertise', `127.0.0.1:${this.deadEnd.port}`, ...joins];
  }

  /** Changes what happens to bytes that travel from one broker to the other, whichever of them dialled. */
  shapeOneWay(from: string, to: string, change: Partial<Conditions>): void {
    this.shaper(from, to).set(change);
  }

  shape(a: string, b: string, change: Partial<Conditions>): void {
    this.shapeOneWay(a, b, change);
    this.shapeOneWay(b, a, change);
  }

  heal(a: string, b: string): void {
    this.shape(a, b, PERFECT);
  }

  async close(): Promise<void> {
    await Promise.all(
      [this.deadEnd, ...this.proxies.map(({ proxy }) => proxy)].map((proxy) => proxy.close()),
    );
  }

  private shaper(from: string, to: string): LinkShaper {
    const shaper = this.shapers.get(`${from}\0${to}`);
    if (shaper === undefined) throw new Error(`there is no link between ${from} and ${to}`);
    return shaper;
  }
}
