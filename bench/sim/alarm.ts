import type { RunningFederation } from '../../broker/federation/index.ts';
import type { Store } from '../../broker/store/index.ts';
import { Signal } from '../../runtime/index.ts';
import type { SimDisk } from './disk.ts';
import type { SimProcess } from './process.ts';

const LOOK_MS = 250;

export interface Machine {
  readonly disk: SimDisk;
  readonly minFreeDiskBytes: number;
  readonly maxMemoryBytes: number;
  /** The memory in use apart from unconfirmed publishes. Only a fault raises it. */
  readonly otherMemoryBytes: number;
}

/** A simulated broker's resource alarm. It looks only while the machine has a limit, so that large runs don't pay for it. */
export class SimAlarm {
  /** Its clients may not publish. */
  isOn = false;
  readonly changed = new Signal();
  private isLooking = false;

  constructor(
    private readonly machine: Machine,
    private readonly process: SimProcess,
    private readonly store: Store,
    private readonly federation: RunningFederation,
  ) {
    store.fullChanged.on(() => this.look());
  }

  look(): void {
    const { disk, minFreeDiskBytes: limitBytes, maxMemoryBytes, otherMemoryBytes } = this.machine;
    const roomBytes = disk.capacityBytes - disk.usedBytes - limitBytes;
    const isShortOf = { disk: roomBytes < 0 || this.store.full, memory: otherMemoryBytes > maxMemoryBytes };
    // Memory that only confirms can free blocks the broker's own clients, and nobody else.
    const isOn = isShortOf.disk || otherMemoryBytes + this.federation.unconfirmedBytes() > maxMemoryBytes;
    if (isOn !== this.isOn) {
      this.isOn = isOn;
      this.changed.emit();
    }
    this.federation.setResources({ isShortOf, disk: { limitBytes, roomBytes } });
    if (this.isLooking || Math.min(disk.capacityBytes, maxMemoryBytes) === Infinity) return;
    this.isLooking = true;
    this.process.after(LOOK_MS, () => {
      this.isLooking = false;
      this.look();
    });
  }
}
