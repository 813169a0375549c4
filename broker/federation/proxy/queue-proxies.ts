import type { Context } from '../parts.ts';
import type { QueueRecord } from '../definitions.ts';
import { QueueProxy, type DoorHost } from './queue-proxy.ts';
import { FLOOD_BYTES, type Unconfirmed } from './unconfirmed-publishes.ts';

/** This broker's doors, one for each queue that its clients have used. */
export class QueueProxies implements DoorHost {
  readonly outboxes = { bytes: 0 };
  private readonly byKey = new Map<string, QueueProxy>();
  private readonly waiting = new Set<QueueProxy>();

  constructor(
    private readonly context: Context,
    private readonly onNeeded: () => void,
  ) {}

  to(record: QueueRecord): QueueProxy {
    const known = this.byKey.get(record.key);
    if (known !== undefined) return known;
    const door = new QueueProxy(this.context, record, this);
    if (this.context.catalog.queues.find(record.key) === record) this.byKey.set(record.key, door);
    else door.end();
    return door;
  }

  flooded(records: readonly QueueRecord[], count: number): QueueRecord | undefined {
    if (this.outboxes.bytes <= FLOOD_BYTES) return undefined;
    return records.find(({ key }, index) => index < count && this.byKey.get(key)?.isFlooded);
  }

  /** The queue's placement changed, or it is gone. */
  update(key: string): void {
    const { catalog, flows } = this.context;
    const record = catalog.queues.find(key);
    const door =
      this.byKey.get(key) ?? (record && flows.apart.get(key)?.isOrigin ? this.to(record) : undefined);
    if (door === undefined) return;
    if (record === door.record) return door.follow();
    this.byKey.delete(key);
    this.waiting.delete(door);
    door.end();
  }

  followAll(): void {
    for (const door of this.byKey.values()) door.follow();
  }

  needed(door: QueueProxy): void {
    if (this.waiting.has(door)) return;
    this.waiting.add(door);
    this.onNeeded();
  }

  /** The queues that a client here is waiting for while their home is unreachable. */
  neededQueues(): QueueRecord[] {
    for (const door of this.waiting) {
      if (!door.isBusy || this.context.mesh.reachable(door.record.placement.home)) this.waiting.delete(door);
    }
    return Array.from(this.waiting, (door) => door.record);
  }

  /**
   * They go to the queue that has taken over the name. If there is none, they count as published after the
   * deletion, and are confirmed as any unroutable message is. Salvaged ones are refused, and so stay where they are.
   */
  orphaned(record: QueueRecord, items: Unconfirmed[]): void {
    const heir = this.context.catalog.queues.get(record.definition.vhost, record.definition.name);
    for (const item of items) {
      if (item.salvaged || heir === undefined || heir === record) item.receipt?.settled(!item.salvaged);
      else this.to(heir).post(item);
    }
  }
}
