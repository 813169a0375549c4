import { openStore, type Store } from '../../broker/store/index.ts';
import { type Log, type Random, type Runtime, Signal, seededRandom } from '../../runtime/index.ts';
import { type Stack, type StackOptions, startStack } from '../../stack/index.ts';
import { type BrokerId, startTopology, type Topology, type TopologyOptions } from '../../topology/index.ts';
import { SimDisk } from './disk.ts';
import { type MachineResources, SimAlarm } from './alarm.ts';
import type { SimNetwork } from './network.ts';
import { SimProcess } from './process.ts';
import type { Scheduler } from './scheduler.ts';

const KEY = Buffer.alloc(32, 7);
const MEMBERS = 'topology';

/** A simulated broker's settings. */
export interface BrokerPlan extends Pick<StackOptions, 'mode' | 'proposers' | 'backstop' | 'plugins'> {
  readonly name: string;
  readonly subnet: string;
  readonly zone: string;
  readonly join: readonly string[];
  readonly landmark?: boolean;
  readonly mobile?: boolean;
  readonly versions?: TopologyOptions['versions'];
  /** Where it stands, if its subnet doesn't say, as when the operator has named no subnets. */
  readonly site?: string;
  /** Tiny sizes make a short run roll segments, compact, spill and read from disk. */
  readonly segmentBytes: number;
  readonly cacheBytes: number;
  /** The disk space for messages, beyond `minFreeDiskBytes`. Undefined: the disk is unlimited. */
  readonly diskRoomBytes?: number | undefined;
  readonly maxMemoryBytes?: number | undefined;
}

export interface BrokerEnvironment {
  readonly scheduler: Scheduler;
  readonly network: SimNetwork;
  readonly random: Random;
  logFor(name: string): Log;
}

/** The running parts of a simulated broker, from one start until it is killed. */
export interface Run extends Stack {
  readonly broker: SimBroker;
  readonly process: SimProcess;
  readonly store: Store;
  readonly topology: Topology;
  readonly alarm: SimAlarm;
}

export function addressOf(name: string): string {
  return `${name}:7400`;
}

/** A machine in the simulator: a disk, and the production code of a broker without its sockets. */
export class SimBroker implements MachineResources {
  readonly opened = new Signal<Store>();
  readonly started = new Signal<Run>();
  id: BrokerId;
  disk: SimDisk;
  process: SimProcess | undefined;
  /** Undefined while it is down or starting. */
  run: Run | undefined;
  /** The store as it last was, also after a kill. Undefined once the disk has been replaced. */
  lastStore: Store | undefined;
  maxMemoryBytes: number;
  otherMemoryBytes = 0;
  private identities = 0;

  constructor(
    readonly plan: BrokerPlan,
    private readonly world: BrokerEnvironment,
  ) {
    this.id = plan.name;
    this.disk = new SimDisk(this.fork());
    this.disk.capacityBytes = this.diskBytes;
    this.maxMemoryBytes = plan.maxMemoryBytes ?? Infinity;
  }

  /** The disk alarm's limit. It is scaled to the tiny segments, in the same proportion as the real default. */
  get minFreeDiskBytes(): number {
    return this.plan.segmentBytes * 32;
  }

  get diskBytes(): number {
    return this.minFreeDiskBytes + (this.plan.diskRoomBytes ?? Infinity);
  }

  get name(): string {
    return this.plan.name;
  }

  get site(): string {
    return this.plan.site ?? this.plan.subnet;
  }

  start(): void {
    const process = new SimProcess(this.world.scheduler, this.world.random.below(1e6));
    // A real date in a dead letter would change how it compresses, and the run wouldn't replay.
    const wallClock = (): number => Date.UTC(2030, 0) + Math.floor(this.world.scheduler.now());
    const runtime = { clock: process, random: this.fork(), log: this.world.logFor(this.name), wallClock };
    const { segmentBytes, cacheBytes } = this.plan;
    this.process = process;
    void openStore({ runtime, disk: this.disk.mount(process), segmentBytes, cacheBytes }).then(
      (store) => this.wire(process, runtime, store),
      (error: unknown) =>
        process.defer(() => {
          throw error;
        }),
    );
  }

  kill(): void {
    this.process?.kill();
    this.process = undefined;
    this.run = undefined;
  }

  /** Replaces the disk with an empty one. The identity was on the old disk, so the broker comes back with a new id. */
  wipe(): void {
    this.restore(new SimDisk(this.fork()));
    this.id = `${this.name}.${++this.identities}`;
  }

  restore(backup: SimDisk): void {
    this.kill();
    this.disk = backup;
    backup.capacityBytes = this.diskBytes;
    this.lastStore = undefined;
  }

  private fork(): Random {
    return seededRandom(this.world.random.below(2 ** 53));
  }

  private wire(process: SimProcess, runtime: Runtime, store: Store): void {
    const { name, subnet, zone, join } = this.plan;
    this.lastStore = store;
    this.opened.emit(store);
    const topology = startTopology({
      runtime,
      transport: this.world.network.transport(process, this.id, addressOf(name)),
      profile: {
        name,
        subnet,
        zone,
        landmark: this.plan.landmark ?? false,
        mobile: this.plan.mobile ?? false,
        addresses: [addressOf(name)],
        clientAddress: `${name}:5672`,
      },
      key: KEY,
      ...(this.plan.versions && { versions: this.plan.versions }),
      join,
      peerStore: {
        load: () => store.meta.get(MEMBERS),
        save: (members) => store.meta.putNow(MEMBERS, members),
      },
    });
    const stack = startStack({ ...this.plan, runtime, topology, store, maxMemoryBytes: this.maxMemoryBytes });
    const alarm = new SimAlarm(this, process, store, stack.federation);
    this.run = { ...stack, broker: this, process, store, topology, alarm };
    this.started.emit(this.run);
    alarm.check();
  }
}
