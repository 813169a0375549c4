import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { SetupError } from '../../runtime/index.ts';
import { NetworkNamespace, Reaper } from '../cluster/index.ts';
import type { Trial } from './trial.ts';

/** The queue of a thin link, in each direction. Like a modem's it is long: 4 s at 64 kbit/s. */
const QUEUE_BYTES = 32_000;
const SITE_MAC = '02:00:00:00:00:01';
const ROUTER_MAC = '02:00:00:00:00:02';
/** The Debian package of each program that every case needs. */
const TOOLS = {
  unshare: 'util-linux',
  nsenter: 'util-linux',
  ip: 'iproute2',
  tc: 'iproute2',
  ss: 'iproute2',
  nft: 'nftables',
};

/** What a site's uplink is like. Without a rate and a round trip it is as quick as the machine. */
export interface Uplink {
  readonly bitsPerSecond?: number;
  readonly rttMs?: number;
  /** A firewall lets no connection in, and lets them out only to port 443. */
  readonly only443?: boolean;
}

export function isInstalled(program: string): boolean {
  return (process.env['PATH'] ?? '').split(delimiter).some((folder) => existsSync(join(folder, program)));
}

export function checkMachine(): void {
  if (process.platform !== 'linux' || process.getuid?.() !== 0)
    throw new SetupError('sites makes network namespaces, which needs Linux and root');
  for (const [program, debianPackage] of Object.entries(TOOLS))
    if (!isInstalled(program))
      throw new SetupError(`sites needs the program ${program}: install ${debianPackage}`);
}

/** A network namespace with a local network for its brokers, and an uplink to the router. */
export class Site {
  private hostCount = 0;

  constructor(
    readonly name: string,
    readonly namespace: NetworkNamespace,
    /** The first three numbers of its addresses. */
    readonly prefix: string,
  ) {}

  /** Gives the local network a further address, for one broker. */
  async addHost(): Promise<string> {
    const address = `${this.prefix}.${++this.hostCount}`;
    await this.namespace.run('ip', [`address replace ${address}/25 dev lan`]);
    return address;
  }

  /** The bytes that its uplink's interface has received and sent, with the headers of Ethernet, IP and TCP. */
  get bytes(): number {
    const table = readFileSync(`/proc/${this.namespace.pid}/net/dev`, 'utf8');
    const counters = (/uplink:(.*)/.exec(table)?.[1] ?? '').trim().split(/\s+/);
    return Number(counters[0]) + Number(counters[8]);
  }

  /** The process at this end of each TCP connection over its uplink. */
  async connectedPids(): Promise<number[]> {
    const filter = `state established not dst ${this.prefix}.0/24 and not dst 127.0.0.0/8`;
    const listing = await this.namespace.execute(['ss', '-4Htnp', ...filter.split(' ')]);
    return Array.from(listing.matchAll(/pid=(\d+)/g), (match) => Number(match[1]));
  }
}

/**
 * Sites around one router, which has no route out. Rates, delays and cuts are all applied in the router's namespace,
 * so a site's TCP learns of them only as it would of a real link's: by late and missing packets.
 *
 *     uplink ── portN ═ bridgeN ═ outN ── (rate, delay) ── inN ── routing and cuts
 */
export class Network {
  readonly directory = mkdtempSync(join(tmpdir(), 'oigy-'));
  private readonly reaper = new Reaper(this.directory);
  private siteCount = 0;

  private constructor(
    private readonly trial: Trial,
    readonly router: NetworkNamespace,
  ) {
    trial.defer(() => this.reaper.close());
  }

  static async start(trial: Trial): Promise<Network> {
    const router = await newNamespace(trial);
    await router.execute(['sh', '-c', 'echo 1 > /proc/sys/net/ipv4/ip_forward']);
    await router.run('nft', [
      'add table ip faults',
      'add chain ip faults cuts { type filter hook forward priority 0; }',
      'add chain ip faults firewalls { type filter hook forward priority 0; }',
    ]);
    return new Network(trial, router);
  }

  async addSite(name: string, uplink: Uplink = {}): Promise<Site> {
    const n = ++this.siteCount;
    const site = new Site(name, await newNamespace(this.trial), `10.79.${n}`);
    const [near, far] = [`${site.prefix}.253`, `${site.prefix}.254`];
    await this.addLine(`out${n}`, `in${n}`, uplink);
    // Both ends know each other's hardware address, because a real uplink has no ARP to pay for.
    await this.router.run('ip', [
      `link add port${n} type veth peer name uplink netns ${site.namespace.pid}`,
      `link add bridge${n} up type bridge mcast_snooping 0`,
      `link set port${n} master bridge${n} up`,
      `link set out${n} master bridge${n} up`,
      `link set in${n} address ${ROUTER_MAC} up`,
      `address add ${far}/30 dev in${n}`,
      `neighbour add ${near} lladdr ${SITE_MAC} dev in${n}`,
      `route add ${site.prefix}.0/25 via ${near}`,
    ]);
    await site.namespace.run('ip', [
      'link set lo up',
      'link add lan up type veth peer name switch',
      'link set switch up',
      `address add ${site.prefix}.1/25 dev lan`,
      // With segmentation offload, the interface would count one set of headers for many packets.
      `link set uplink address ${SITE_MAC} gso_max_segs 1 up`,
      `address add ${near}/30 dev uplink`,
      `neighbour add ${far} lladdr ${ROUTER_MAC} dev uplink`,
      `route add default via ${far} src ${site.prefix}.1 congctl cubic`,
    ]);
    if (uplink.only443) {
      const opening = 'add rule ip faults firewalls tcp flags & (syn | ack) == syn';
      await this.router.run('nft', [
        `${opening} oifname in${n} drop`,
        `${opening} iifname in${n} tcp dport != 443 drop`,
      ]);
    }
    return site;
  }

  /** Silently drops all packets between the two sites of each pair, and ends all other cuts. */
  async cut(...pairs: (readonly [Site, Site])[]): Promise<void> {
    const rule = (from: Site, to: Site): string =>
      `add rule ip faults cuts ip saddr ${from.prefix}.0/24 ip daddr ${to.prefix}.0/24 drop`;
    await this.router.run('nft', [
      'flush chain ip faults cuts',
      ...pairs.flatMap(([a, b]) => [rule(a, b), rule(b, a)]),
    ]);
  }

  heal(): Promise<void> {
    return this.cut();
  }

  /** Starts a program that runs until the trial ends. */
  spawn(namespace: NetworkNamespace, words: readonly string[]): ChildProcessWithoutNullStreams {
    const [command, ...rest] = [...namespace.prefix, ...words];
    const child = spawn(command as string, rest, { detached: true });
    this.reaper.setRunning(child.pid as number, true);
    child.on('exit', () => this.reaper.setRunning(child.pid as number, false));
    child.stdin.on('error', () => undefined);
    for (const output of [child.stdout, child.stderr]) output.resume();
    return child;
  }

  /** Makes two devices in the router, joined by a line with the uplink's rate and delay. */
  private async addLine(one: string, other: string, { bitsPerSecond, rttMs = 0 }: Uplink): Promise<void> {
    const { router } = this;
    const onBoth = (qdisc: string): Promise<void> =>
      router.run(
        'tc',
        [one, other].map((device) => `qdisc add dev ${device} ${qdisc}`),
      );
    await router.run('ip', [`link add ${one} type veth peer name ${other}`]);
    let parent = 'root';
    if (rttMs > 0) {
      try {
        await onBoth(`root handle 1: netem delay ${rttMs / 2}ms`);
        parent = 'parent 1:';
      } catch {
        await router.run('ip', [`link delete ${one}`]);
        await this.addWirefilter(one, other, rttMs / 2);
      }
    }
    if (bitsPerSecond !== undefined)
      await onBoth(`${parent} tbf rate ${Math.round(bitsPerSecond)}bit burst 1600 limit ${QUEUE_BYTES}`);
  }

  /** Delays packets between two tap devices in user space, for kernels without netem. */
  private async addWirefilter(one: string, other: string, delayMs: number): Promise<void> {
    if (!isInstalled('vde_switch') || !isInstalled('wirefilter'))
      throw new SetupError(
        "a delay needs the kernel's netem, or else the packages vde-switch and vde-wirefilter",
      );
    const socket = join(this.directory, one);
    await this.router.run(
      'ip',
      [one, other].map((device) => `tuntap add ${device} mode tap`),
    );
    this.spawn(this.router, ['vde_switch', '--hub', '--tap', one, '--sock', socket]);
    if (!(await this.trial.until(() => existsSync(join(socket, 'ctl')))))
      throw new Error("vde_switch didn't start");
    this.spawn(this.router, ['wirefilter', '-v', `${socket}:tap://${other}`, '-d', String(delayMs)]);
  }
}

async function newNamespace(trial: Trial): Promise<NetworkNamespace> {
  const namespace = await NetworkNamespace.start();
  trial.defer(() => namespace.close());
  // IPv6 would send router solicitations and the like, which are not the brokers' traffic.
  const setting = '/proc/sys/net/ipv6/conf/default/disable_ipv6';
  await namespace.execute(['sh', '-c', `[ ! -e ${setting} ] || echo 1 > ${setting}`]);
  return namespace;
}
