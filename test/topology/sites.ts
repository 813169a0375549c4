import { LAN_LINK } from '../../bench/sim/network.ts';
import { World } from './harness.ts';

export const SATELLITE = { delayMs: 300, jitterMs: 30, bytesPerSecond: 8000 };
export const RADIO = { delayMs: 300, jitterMs: 30, bytesPerSecond: 1200 };
export const MINUTE_MS = 60_000;

/** A broker's site is its id without the last digit. The centre is `c`. */
export const siteOf = (id) => id.slice(0, -1);

/** Sites whose traffic shares one uplink each way between every two. */
export class Sites extends World {
  uplinks = new Map();
  /** Every dial, and those that went on to a handshake. */
  dials = [];
  handshakes = [];
  /** The site at which each mobile broker is. */
  docks = new Map();

  constructor({ link = SATELLITE, hasSubnets = true, seed = 1 } = {}) {
    super(seed);
    this.hasSubnets = hasSubnets;
    this.network.quality = (a, b) => {
      const [from, to] = [a, b].map((id) => this.docks.get(id) ?? siteOf(id));
      return from === to ? LAN_LINK : { ...link, uplink: this.uplink(from, to) };
    };
    const transport = this.network.transport.bind(this.network);
    this.network.transport = (process, id, addresses) => {
      const real = transport(process, id, addresses);
      real.accepted.on(({ peer }) => this.handshakes.push(`${peer} ${id}`));
      const dial = (address, ...rest) => {
        this.dials.push(`${id} ${address}`);
        return real.dial(address, ...rest);
      };
      return { ...real, dial };
    };
  }

  uplink(from, to) {
    const key = `${from} ${to}`;
    if (!this.uplinks.has(key)) this.uplinks.set(key, { busyUntilMs: 0, bytes: 0 });
    return this.uplinks.get(key);
  }

  /** By default a broker joins the first of its site, and the centre. */
  add(id, options = {}) {
    const join = [...new Set([`${siteOf(id)}1:7400`, 'c1:7400'])];
    return this.start(id, { subnet: this.hasSubnets ? siteOf(id) : undefined, join, ...options });
  }

  async found(ids, optionsOf = () => ({})) {
    for (const id of ids) this.add(id, optionsOf(id));
    await this.until(() => this.whole(), 2 * MINUTE_MS);
    await this.run(2 * MINUTE_MS);
    this.clearEvents();
    return this;
  }

  /** The links between sites, as sorted pairs of ids. One that only one end still believes in is listed too. */
  crossings() {
    const pairs = this.live().flatMap(({ id, topology }) =>
      topology
        .neighbours()
        .flatMap((peer) =>
          siteOf(peer) === siteOf(id) ? [] : [id < peer ? `${id} ${peer}` : `${peer} ${id}`],
        ),
    );
    return [...new Set(pairs)].map(String).sort();
  }

  linkedSites() {
    return this.crossings().map((pair) => pair.split(' ').map(siteOf).join(' '));
  }

  /** The bytes between a site and all others while so much time passes, both ways and with headers. */
  async bytesDuring(durationMs, sites) {
    const before = sites.map((site) => this.bytesOf(site));
    await this.run(durationMs);
    return sites.map((site, index) => this.bytesOf(site) - before[index]);
  }

  bytesOf(site) {
    const own = [...this.uplinks].filter(([key]) => key.split(' ').includes(site));
    return own.reduce((sum, [, { bytes }]) => sum + bytes, 0);
  }

  cutOff(site) {
    const ids = Object.keys(this.brokers);
    for (const a of ids)
      for (const b of ids) if (siteOf(a) === site && siteOf(b) !== site) this.network.cut(a, b);
  }

  powerOff(id) {
    this.network.isolate(id);
    this.brokers[id].process.kill();
  }

  reaches(a, b) {
    return this.brokers[a].topology.reachable(b) && this.brokers[b].topology.reachable(a);
  }
}
