import type { Needs } from '../parts.ts';
import type { QueueRecord } from '../definitions.ts';
import { QueueProxy, type ProxyHost } from './queue-proxy.ts';
import { FLOOD_BYTES, type Unconfirmed } from './unconfirmed-publishes.ts';

type Parts = Needs<
  | 'catalog'
  | 'flows'
  | 'gate'
  | 'log'
  | 'mesh'
  | 'offered'
  | 'random'
  | 'recheck'
  | 'resources'
  | 'self'
  | 'settingsOf'
  | 'store'
  | 'scheduler'
  | 'windowShare'
>;

/** This broker's doors, one for each queue that its clients have used. */
export class QueueProxies implements ProxyHost {
  readonly unconfirmedTotal = { bytes: 0 };
  private readonly byKey = new Map<string, QueueProxy>();
  private readonly waiting = new Set<QueueProxy>();

  constructor(
    private readonly parts: Parts,
    private readonly onNeeded: () => void,
  ) {}

  to(record: QueueRecord): QueueProxy {
    const known = this.byKey.get(record.key);
    if (known !== undefined) return known;
    const proxy = new QueueProxy(this.parts, record, this);
    if (this.parts.catalog.queues.find(record.key) === record) this.byKey.set(record.key, proxy);
    else proxy.end();
    return proxy;
  }

  flooded(records: readonly QueueRecord[], count: number): QueueRecord | undefined {
    if (this.unconfirmedTotal.bytes <= FLOOD_BYTES) return undefined;
    return records.find(({ key }, index) => index < count && this.byKey.get(key)?.isFlooded);
  }

  /** The queue's placement changed, or it is gone. */
  update(key: string): void {
    const { catalog, flows } = this.parts;
    const record = catalog.queues.find(key);
    const proxy =
      this.byKey.get(key) ?? (record && flows.apart.get(key)?.isOrigin ? this.to(record) : undefined);
    if (proxy === undefined) return;
    if (record === proxy.record) return proxy.follow();
    this.byKey.delete(key);
    this.waiting.delete(proxy);
    proxy.end();
  }

  followAll(): void {
    for (const proxy of this.byKey.values()) proxy.follow();
  }

  needed(proxy: QueueProxy): void {
    if (this.waiting.has(proxy)) return;
    this.waiting.add(proxy);
    this.onNeeded();
  }

  /** The queues that a client here is waiting for while their home is unreachable. */
  neededQueues(): QueueRecord[] {
    for (const proxy of this.waiting) {
      if (!proxy.isBusy || this.parts.mesh.reachable(proxy.record.placement.home)) this.waiting.delete(proxy);
    }
    return Array.from(this.waiting, (proxy) => proxy.record);
  }

  /**
   * They go to the queue that has taken over the name. If there is none, they count as published after the
   * deletion, and are confirmed as any unroutable message is. Salvaged ones are refused, and so stay where they are.
   */
  orphaned(record: QueueRecord, items: Unconfirmed[]): void {
    const successor = this.parts.catalog.queues.get(record.definition.vhost, record.definition.name);
    for (const item of items) {
      if (item.salvaged || successor === undefined || successor === record)
        item.receipt?.settled(!item.salvaged);
      else this.to(successor).post(item);
    }
  }
}
