import type { Random } from '../../runtime/index.ts';
import { type Proxy, startProxy } from './proxy.ts';
import { type Conditions, PERFECT, Wire } from './wire.ts';

export type Link = readonly [string, string];

/**
 * The links between a cluster's brokers, each through a fault proxy. A broker is told only of its own
 * proxies, and advertises a dead end, so no broker learns an address that would take it round them.
 */
export class ProxiedNetwork {
  private readonly wires = new Map<string, Map<string, Wire>>();
  private readonly doors: { readonly from: string; readonly proxy: Proxy }[] = [];

  private constructor(private readonly deadEnd: Proxy) {}

  static async start(
    links: readonly Link[],
    portOf: (broker: string) => number,
    random: Random,
  ): Promise<ProxiedNetwork> {
    const network = new ProxiedNetwork(await startProxy());
    const directions = links.flatMap(([a, b]): Link[] => [
      [a, b],
      [b, a],
    ]);
    for (const [from, to] of directions)
      network.wires.set(from, (network.wires.get(from) ?? new Map<string, Wire>()).set(to, new Wire(random)));
    for (const [from, to] of directions) {
      const route = { port: () => portOf(to), there: network.wire(from, to), back: network.wire(to, from) };
      network.doors.push({ from, proxy: await startProxy(route) });
    }
    return network;
  }

  /** The flags that put a broker on this network. */
  flags(broker: string): string[] {
    const own = this.doors.filter(({ from }) => from === broker);
    const joins = own.flatMap(({ proxy }) => ['--join', `127.0.0.1:${proxy.port}`]);
    return ['--advertise', `127.0.0.1:${this.deadEnd.port}`, ...joins];
  }

  /** Changes what happens to bytes that travel from one broker to the other, whichever of them dialled. */
  shapeOneWay(from: string, to: string, change: Partial<Conditions>): void {
    this.wire(from, to).set(change);
  }

  shape(a: string, b: string, change: Partial<Conditions>): void {
    this.shapeOneWay(a, b, change);
    this.shapeOneWay(b, a, change);
  }

  heal(a: string, b: string): void {
    this.shape(a, b, PERFECT);
  }

  async close(): Promise<void> {
    await Promise.all([this.deadEnd, ...this.doors.map(({ proxy }) => proxy)].map((proxy) => proxy.close()));
  }

  private wire(from: string, to: string): Wire {
    const wire = this.wires.get(from)?.get(to);
    if (wire === undefined) throw new Error(`there is no link between ${from} and ${to}`);
    return wire;
  }
}
