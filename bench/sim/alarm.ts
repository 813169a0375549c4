import type { RunningFederation } from '../../broker/federation/index.ts';
import type { Store } from '../../broker/store/index.ts';
import { Signal } from '../../runtime/index.ts';
import type { SimDisk } from './disk.ts';
import type { SimProcess } from './process.ts';

const POLL_MS = 250;

export interface MachineResources {
  readonly disk: SimDisk;
  readonly minFreeDiskBytes: number;
  readonly maxMemoryBytes: number;
  /** The memory in use apart from unconfirmed publishes. Only a fault raises it. */
  readonly otherMemoryBytes: number;
}

/** A simulated broker's disk and memory alarm. It polls only while there is a limit, which keeps large runs fast. */
export class SimAlarm {
  /** While it is on, the broker's clients may not publish. */
  isOn = false;
  readonly changed = new Signal();
  private isPolling = false;

  constructor(
    private readonly machine: MachineResources,
    private readonly process: SimProcess,
    private readonly store: Store,
    private readonly federation: RunningFederation,
  ) {
    store.fullChanged.on(() => this.check());
  }

  check(): void {
    const { disk, minFreeDiskBytes: limitBytes, maxMemoryBytes, otherMemoryBytes } = this.machine;
    const roomBytes = disk.capacityBytes - disk.usedBytes - limitBytes;
    const isShortOf = { disk: roomBytes < 0 || this.store.full, memory: otherMemoryBytes > maxMemoryBytes };
    // Memory held by unconfirmed publishes blocks only this broker's clients, and is not reported to other brokers.
    const isOn = isShortOf.disk || otherMemoryBytes + this.federation.unconfirmedBytes() > maxMemoryBytes;
    if (isOn !== this.isOn) {
      this.isOn = isOn;
      this.changed.emit();
    }
    this.federation.setResources({ isShortOf, disk: { limitBytes, roomBytes } });
    if (this.isPolling || Math.min(disk.capacityBytes, maxMemoryBytes) === Infinity) return;
    this.isPolling = true;
    this.process.after(POLL_MS, () => {
      this.isPolling = false;
      this.check();
    });
  }
}
