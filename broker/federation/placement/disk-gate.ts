import type { BrokerId, Mesh } from '../../../topology/index.ts';
import type { Copy, Store } from '../../store/index.ts';
import type { Resources } from './resources.ts';

/** An urgent copy that holds more than this is a backlog, and strains the disk like any other. */
const URGENT_BYTES = 4 * 1024 * 1024;
/** During an alarm, dead letters may add this share of `min-free-disk` to what the broker holds, up to these bytes. */
const MARGIN_SHARE = 1 / 4;
const MOST_MARGIN_BYTES = 64e6;
/** A copy that holds no more than this share of that margin counts as kept empty by its consumers. */
const DRAINED_SHARE = 1 / 256;

interface Waiter {
  readonly resume: () => void;
  readonly copy: Copy | undefined;
  readonly sender: BrokerId | undefined;
}

/**
 * Back-pressure from the disk. It holds back confirms and standbys' acknowledgements: all of them while the store is
 * behind with its writes, and during an alarm those that would let a backlog grow. Traffic that helps to end an alarm
 * must never wait for that end.
 */
export class DiskGate {
  private readonly waitingForStore: Waiter[] = [];
  private readonly waitingForAlarm: Waiter[] = [];
  private heldAtAlarm: number | undefined;

  constructor(
    private readonly mesh: Mesh,
    private readonly store: Store,
    private readonly resources: Resources,
  ) {
    store.relieved.on(() => this.retry(this.waitingForStore));
    resources.changed.on(() => {
      this.heldAtAlarm = resources.hasAlarm ? (this.heldAtAlarm ?? store.heldBytes) : undefined;
      this.retry(this.waitingForAlarm);
    });
  }

  /**
   * Calls back, at once if it can, when `copy` may take more messages from `sender`. Without a copy, it waits only for
   * the store. Those who wait for the store go on in order, and only an urgent copy overtakes them.
   */
  whenOpen(resume: () => void, copy?: Copy, sender?: BrokerId): void {
    const isBehind = !this.isUrgent(copy) && (this.store.congested || this.waitingForStore.length > 0);
    if (isBehind) this.waitingForStore.push({ resume, copy, sender });
    else if (this.isStoppedByAlarm(copy, sender)) this.waitingForAlarm.push({ resume, copy, sender });
    else resume();
  }

  /**
   * Whether a broker's clients are blocked by its own alarm. All that it still sends is dead letters or earlier
   * publishes.
   */
  hasAlarm(broker: BrokerId): boolean {
    return this.mesh.member(broker)?.room?.hasAlarm === true;
  }

  private isStoppedByAlarm(copy: Copy | undefined, sender: BrokerId | undefined): boolean {
    if (this.heldAtAlarm === undefined || copy === undefined) return false;
    const marginBytes = Math.min(this.resources.minFreeDiskBytes * MARGIN_SHARE, MOST_MARGIN_BYTES);
    if (copy.bytes <= marginBytes * DRAINED_SHARE) return false;
    const isWithinMargin = this.store.heldBytes <= this.heldAtAlarm + marginBytes;
    return !(isWithinMargin && sender !== undefined && this.hasAlarm(sender));
  }

  private isUrgent(copy: Copy | undefined): boolean {
    const { store } = this;
    return copy !== undefined && store.isUrgent(copy.key) && copy.bytes < URGENT_BYTES && !store.full;
  }

  private retry(waiters: Waiter[]): void {
    for (const { resume, copy, sender } of waiters.splice(0)) this.whenOpen(resume, copy, sender);
  }
}
