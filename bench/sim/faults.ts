/**
 * The fault model. Brokers crash and lose what wasn't synced, lose power without a word to their peers, lose their
 * disks, come back from old backups, freeze, drain, and have their clocks jump and their disks stall. Other
 * programs fill their disks, at times to the last byte, and their memory runs low. Links are cut
 * one way or both, flap and slow down, and the network splits. Live brokers are suspected and replaced.
 * Nothing lies: no frame is forged, and no disk gives back wrong bytes.
 */
import type { SimBroker } from './broker.ts';
import type { FaultHistory } from './fault-history.ts';
import type { World } from './world.ts';

type Undo = () => void;
type Link = readonly [SimBroker, SimBroker];

const NOTHING: Undo = () => {};

function undoAll(undos: readonly Undo[]): Undo {
  return () => {
    for (const undo of undos) undo();
  };
}

/** Each method starts a fault at once, and returns the function that ends it. A broker has one fault at a time. */
export class Faults {
  /** The ids of brokers whose disks were wiped. The run forgets them in the end, as an operator would. */
  readonly abandonedIds: string[] = [];
  private readonly backups = new Map<SimBroker, { readonly id: string; readonly disk: SimBroker['disk'] }>();

  constructor(
    private readonly world: World,
    private readonly history: FaultHistory,
  ) {}

  crash(broker: SimBroker): Undo {
    return this.inject('crash', broker, () => {
      broker.kill();
      return () => broker.start();
    });
  }

  losePower(broker: SimBroker): Undo {
    if (this.history.hasFault(broker)) return NOTHING;
    return undoAll([this.split([broker]), this.crash(broker)]);
  }

  wipe(broker: SimBroker): Undo {
    // The network keeps a link's faults by broker id, so after a change of id they could no longer be undone.
    if (this.world.brokers.some((other) => this.history.hasFault(broker, other))) return NOTHING;
    return this.inject('wipe', broker, () => {
      this.history.disksLost++;
      this.abandonedIds.push(broker.id);
      broker.wipe();
      this.world.refuseUnlinked(broker);
      return () => broker.start();
    });
  }

  backUp(broker: SimBroker): void {
    this.backups.set(broker, { id: broker.id, disk: broker.disk.clone() });
  }

  restore(broker: SimBroker): Undo {
    const backup = this.backups.get(broker);
    if (backup?.id !== broker.id) return NOTHING;
    return this.inject('restore', broker, () => {
      this.history.disksLost++;
      broker.restore(backup.disk.clone());
      return () => broker.start();
    });
  }

  freeze(broker: SimBroker): Undo {
    return this.inject('freeze', broker, () => {
      broker.process?.freeze();
      return () => broker.process?.thaw();
    });
  }

  /** The broker hands over its entities, and is stopped when it is done or when the fault ends. */
  drain(broker: SimBroker): Undo {
    const { run } = broker;
    if (run === undefined) return NOTHING;
    return this.inject('drain', broker, () => {
      run.topology.setDraining(true);
      void run.federation.handOver().then(() => {
        this.history.change();
        if (broker.run === run) broker.kill();
      });
      return () => {
        broker.kill();
        broker.start();
      };
    });
  }

  stallDisk(broker: SimBroker, durationMs: number): Undo {
    return this.inject('stall the disk of', broker, () => {
      broker.disk.stall(durationMs);
      return NOTHING;
    });
  }

  /**
   * Another program leaves only `freeBytes`. Less than `minFreeDiskBytes` raises the alarm, and 0 fails every write.
   */
  fillDisk(broker: SimBroker, freeBytes: number): Undo {
    return this.inject('fill the disk of', broker, () => {
      const { disk } = broker;
      disk.capacityBytes = Math.min(disk.capacityBytes, disk.usedBytes + freeBytes);
      broker.run?.alarm.check();
      return () => {
        disk.capacityBytes = broker.diskBytes;
      };
    });
  }

  useUpMemory(broker: SimBroker): Undo {
    return this.inject('use up the memory of', broker, () => {
      broker.maxMemoryBytes = Math.min(broker.maxMemoryBytes, 2 ** 30);
      broker.otherMemoryBytes = broker.maxMemoryBytes + 1;
      broker.run?.alarm.check();
      return () => {
        broker.otherMemoryBytes = 0;
      };
    });
  }

  jumpClock(broker: SimBroker): Undo {
    return this.inject('jump the clock of', broker, () => {
      broker.process?.jump(this.world.pick([700, 60_000, 3_600_000]));
      return NOTHING;
    });
  }

  /** A false recovery: the accuser moves a live broker's entities to other brokers, chosen at random. */
  suspect(accuser: SimBroker, accused: SimBroker): Undo {
    const { run } = accuser;
    if (run?.process.state !== 'running') return NOTHING;
    this.world.note(`FAULT ${accuser.name} suspects ${accused.name}`);
    this.history.change();
    run.topology.suspected.emit({ broker: accused.id, cause: 'silent', silentMs: 500 });
    const { entities } = run.federation;
    const others = run.topology.members().filter(({ id }) => id !== accused.id && run.topology.reachable(id));
    if (others.length === 0) return NOTHING;
    entities.rehome(
      entities.homedAt(accused.id).map(({ key, epoch }) => ({ key, epoch, to: this.world.pick(others).id })),
    );
    return NOTHING;
  }

  cut([a, b]: Link): Undo {
    return this.injectOnLink('cut', [a, b], () => this.world.network.cut(a.id, b.id));
  }

  cutOneWay([a, b]: Link): Undo {
    return this.injectOnLink('cut one way', [a, b], () => this.world.network.cutOneWay(a.id, b.id));
  }

  delay([a, b]: Link, delayMs: number): Undo {
    return this.injectOnLink('delay', [a, b], () =>
      this.world.network.setLink(a.id, b.id, { delayMs, jitterMs: delayMs / 2 }),
    );
  }

  /** Cuts these brokers off from all the others. */
  split(side: readonly SimBroker[]): Undo {
    const rest = this.world.brokers.filter((broker) => !side.includes(broker));
    return undoAll(side.flatMap((inside) => rest.map((outside) => this.cut([inside, outside]))));
  }

  /** A mobile broker leaves every site but that of `dock`, and with no dock it is at sea. */
  travel(broker: SimBroker, dock?: SimBroker): Undo {
    const away = this.world.brokers.filter((other) => other !== broker && other.site !== dock?.site);
    return undoAll(away.map((other) => this.cut([broker, other])));
  }

  /** Splits and joins, again and again, so that merges are cut short. */
  flap(side: readonly SimBroker[]): Undo {
    let heal: Undo | undefined;
    const flip = (): void => {
      heal?.();
      heal = heal === undefined ? this.split(side) : undefined;
      timer = this.world.scheduler.after(this.world.between(50, 1500), flip);
    };
    let timer = this.world.scheduler.after(0, flip);
    return () => {
      timer.cancel();
      heal?.();
    };
  }

  private inject(what: string, broker: SimBroker, start: () => Undo): Undo {
    if (this.history.hasFault(broker)) return NOTHING;
    this.world.note(`FAULT ${what} ${broker.name}`);
    const end = this.history.begin(broker);
    const undo = start();
    return () => {
      this.world.note(`OVER ${what} ${broker.name}`);
      undo();
      end();
    };
  }

  private injectOnLink(what: string, [a, b]: Link, start: () => void): Undo {
    if (!this.world.areAdjacent(a, b)) return NOTHING;
    this.world.note(`FAULT ${what} ${a.name} to ${b.name}`);
    const end = this.history.begin(a, b);
    start();
    return () => {
      this.world.note(`OVER ${what} ${a.name} to ${b.name}`);
      end();
      if (this.history.hasFault(a, b)) return;
      this.world.network.heal(a.id, b.id);
      this.world.network.resetLink(a.id, b.id);
    };
  }
}
