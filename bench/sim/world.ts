import { setImmediate } from 'node:timers/promises';
import type { RecoveryRecord } from '../../recovery/index.ts';
import { type Log, type Random, seededRandom } from '../../runtime/index.ts';
import type { StackPlugin } from '../../stack/index.ts';
import { addressOf, type BrokerPlan, type Run, SimBroker, type BrokerEnvironment } from './broker.ts';
import { LAN_LINK, type LinkQuality, SimNetwork, type Uplink } from './network.ts';
import { Scheduler } from './scheduler.ts';

export type Shape = 'mesh' | 'ring' | 'line';
export type Trace = (line: string) => void;

export interface WorldPlan extends Partial<Omit<BrokerPlan, 'name' | 'subnet' | 'zone' | 'join'>> {
  readonly brokers: number;
  readonly shape?: Shape;
  readonly subnets?: number;
  /** The network between any two sites, each way. The default is as quick as a local one. */
  readonly betweenSites?: LinkQuality;
  /** The zone of each broker, in turn. */
  readonly zones?: readonly string[];
  /** Overrides for the broker with this index. */
  readonly each?: (index: number) => Partial<BrokerPlan>;
  /** In place of a shape: whether the brokers of these names may dial each other. */
  readonly adjacent?: (a: string, b: string) => boolean;
}

/** A feature, as far as the simulator knows it. */
export interface SimFeature {
  load(): Promise<StackPlugin>;
}

/** Loads what a `WorldPlan` needs of the features. That takes real time, so it is done before virtual time starts. */
export function pluginsOf(features: readonly SimFeature[]): Promise<StackPlugin[]> {
  return Promise.all(features.map((feature) => feature.load()));
}

export interface TimedRecovery {
  readonly endMs: number;
  readonly record: RecoveryRecord;
}

const POLL_MS = 100;
const DEFAULTS = {
  mode: 'proposer',
  proposers: 2,
  backstop: true,
  plugins: [],
  segmentBytes: 65_536,
  cacheBytes: 1 << 20,
} as const;

/** A simulated federation: its brokers, their network and the virtual clock. All that happens follows from the seed. */
export class World implements BrokerEnvironment {
  readonly scheduler = new Scheduler();
  readonly random: Random;
  readonly network: SimNetwork;
  readonly brokers: readonly SimBroker[];
  /** Every recovery that any broker has carried out. */
  readonly recoveries: TimedRecovery[] = [];
  readonly hasSites: boolean;
  private readonly uplinks = new Map<string, Uplink>();

  constructor(
    seed: number,
    private readonly plan: WorldPlan,
    private readonly trace?: Trace,
  ) {
    this.random = seededRandom(seed);
    this.network = new SimNetwork(this.scheduler, seededRandom(this.random.below(2 ** 53)));
    const names = Array.from({ length: plan.brokers }, (_, index) => `b${index}`);
    this.brokers = names.map((name, index) => {
      const next = (plan.shape ?? 'mesh') === 'mesh' ? undefined : names[index + 1];
      const join = [names[index - 1], next].filter((other) => other !== undefined).map(addressOf);
      const subnet = `s${Math.floor((index * (plan.subnets ?? 1)) / plan.brokers)}`;
      const zone = plan.zones?.[index % plan.zones.length] ?? '';
      return new SimBroker({ ...DEFAULTS, ...plan, name, subnet, zone, join, ...plan.each?.(index) }, this);
    });
    this.hasSites = new Set(this.brokers.map(({ site }) => site)).size > 1;
    // A broker whose disk was wiped has its name and a number for an id.
    const sites = new Map(this.brokers.map(({ name, site }) => [name, site]));
    const siteOf = (id: string): string => sites.get(id) ?? sites.get(id.slice(0, id.lastIndexOf('.'))) ?? '';
    if (this.hasSites) this.network.quality = (from, to) => this.qualityBetween(siteOf(from), siteOf(to));
    for (const broker of this.brokers) {
      this.refuseUnlinked(broker);
      broker.started.on((run) =>
        run.recovery.recorded.on((record) => this.recoveries.push({ endMs: this.nowMs, record })),
      );
    }
  }

  get nowMs(): number {
    return this.scheduler.now();
  }

  /** The brokers that are up, frozen ones too. */
  get runs(): Run[] {
    return this.brokers.map((broker) => broker.run).filter((run) => run !== undefined);
  }

  /** What has crossed between two sites so far, both ways, as their interfaces would count it. */
  bytesBetween(a: string, b: string): number {
    return this.uplink(a, b).bytes + this.uplink(b, a).bytes;
  }

  /** Whether the shape lets the two dial each other. */
  areAdjacent(a: SimBroker, b: SimBroker): boolean {
    if (this.plan.adjacent !== undefined) return a !== b && this.plan.adjacent(a.name, b.name);
    const apart = Math.abs(this.brokers.indexOf(a) - this.brokers.indexOf(b));
    const { shape = 'mesh', brokers } = this.plan;
    return apart > 0 && (shape === 'mesh' || apart === 1 || (shape === 'ring' && apart === brokers - 1));
  }

  /** Refuses the dials that the shape forbids. Call it again when the broker's id has changed. */
  refuseUnlinked(broker: SimBroker): void {
    for (const other of this.brokers) {
      if (other === broker || this.areAdjacent(broker, other)) continue;
      this.network.refuse(broker.id, other.id);
      this.network.refuse(other.id, broker.id);
    }
  }

  /** Runs until the work is done. It yields to the real event loop now and then, so that Ctrl-C is noticed. */
  async drive<Result>(work: Promise<Result>, isWanted = (): boolean => true): Promise<Result> {
    let settled = false;
    const note = (): boolean => (settled = true);
    work.then(note, note);
    while (!(await this.scheduler.until(() => settled, POLL_MS))) {
      await setImmediate();
      if (!isWanted()) throw new Error('the simulation was stopped');
    }
    return work;
  }

  /** Starts the brokers that are down, and runs until all reach each other. */
  async form(): Promise<void> {
    for (const broker of this.brokers) if (broker.process === undefined) broker.start();
    await this.expect(() => this.whyNotFormed(), 60_000);
  }

  whyNotFormed(): string | undefined {
    for (const { name, run } of this.brokers) {
      if (run?.topology.steady !== true) return `${name} isn't steady`;
      const missed = this.brokers.find(({ id }) => !run.topology.reachable(id));
      if (missed !== undefined) return `${name} doesn't reach ${missed.name}`;
    }
    return undefined;
  }

  /** Runs until `whyNot` returns undefined. If that takes longer than the limit, it throws the last reason. */
  async expect(whyNot: () => string | undefined, limitMs: number): Promise<void> {
    const endMs = this.nowMs + limitMs;
    for (let found = whyNot(); found !== undefined; found = whyNot()) {
      if (this.nowMs >= endMs) throw new Error(`after ${limitMs} ms, ${found}`);
      await this.scheduler.run(POLL_MS);
      await setImmediate();
    }
  }

  note(text: string): void {
    this.trace?.(`${this.nowMs.toFixed(1).padStart(9)} ${text}`);
  }

  /** A broker's log. A logged error fails the run, because brokers log what a handler throws and then go on. */
  logFor(name: string): Log {
    const write = (fields: object, text: string): void => {
      if (this.trace !== undefined) this.note(`${name}: ${text} ${JSON.stringify(fields)}`);
    };
    const error = (fields: object, text: string): void =>
      this.scheduler.defer(() => {
        throw new Error(`${name} logged an error: ${text} ${JSON.stringify(fields)}`);
      });
    const warn = (fields: object, text: string): void =>
      (text.includes('malformed') ? error : write)(fields, text);
    // The one expected error: a crash just after a full disk has truncated segments leaves them damaged.
    const isExcused = (text: string): boolean =>
      text.includes('damaged') &&
      this.brokers.some((broker) => broker.name === name && broker.disk.hasBeenFull);
    const unlessExcused: typeof write = (fields, text) => (isExcused(text) ? write : error)(fields, text);
    return { debug: write, info: write, warn, error: unlessExcused };
  }

  chance(probability: number): boolean {
    return this.random.float() < probability;
  }

  between(low: number, high: number): number {
    return low + this.random.float() * (high - low);
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.random.below(items.length)] as Item;
  }

  private uplink(from: string, to: string): Uplink {
    const uplink = this.uplinks.get(`${from} ${to}`) ?? { busyUntilMs: 0, bytes: 0 };
    this.uplinks.set(`${from} ${to}`, uplink);
    return uplink;
  }

  private qualityBetween(from: string, to: string): LinkQuality {
    return from === to
      ? LAN_LINK
      : { ...(this.plan.betweenSites ?? LAN_LINK), uplink: this.uplink(from, to) };
  }
}
