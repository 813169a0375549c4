import { targetOf } from '../catalog/index.ts';
import type { QueueRecord } from '../definitions.ts';
import { QueueProxy, type ProxyHost, type ProxyParts } from './queue-proxy.ts';
import { LEAST_HARD_LIMIT_BYTES, type Unconfirmed } from './unconfirmed-publishes.ts';

/** This broker's queue proxies, one for each queue that its clients have used. Each is created on first use. */
export class QueueProxies implements ProxyHost {
  readonly unconfirmedTotal = { bytes: 0 };
  private readonly byKey = new Map<string, QueueProxy>();
  private readonly waiting = new Set<QueueProxy>();

  constructor(
    private readonly parts: ProxyParts,
    private readonly onNeeded: () => void,
  ) {}

  get(key: string): QueueProxy | undefined {
    return this.byKey.get(key);
  }

  to(record: QueueRecord): QueueProxy {
    const known = this.byKey.get(record.key);
    if (known !== undefined) return known;
    const proxy = new QueueProxy(this.parts, record, this);
    if (this.parts.catalog.queues.find(record.key) === record) this.byKey.set(record.key, proxy);
    else proxy.end();
    return proxy;
  }

  overHardLimit(records: readonly QueueRecord[], count: number): QueueRecord | undefined {
    if (this.unconfirmedTotal.bytes <= LEAST_HARD_LIMIT_BYTES) return undefined;
    return records.find(({ key }, index) => index < count && this.byKey.get(key)?.isOverHardLimit);
  }

  /** Called when a queue's placement has changed or the queue has been deleted. */
  update(key: string): void {
    const { catalog, flows } = this.parts;
    const target = targetOf(key);
    if (target !== undefined) return this.byKey.get(target)?.follow();
    const record = catalog.queues.find(key);
    const proxy =
      this.byKey.get(key) ?? (record && flows.dedicated.get(key)?.isOrigin ? this.to(record) : undefined);
    if (proxy === undefined) return;
    if (record === proxy.record) return proxy.follow();
    this.byKey.delete(key);
    this.waiting.delete(proxy);
    proxy.end();
  }

  followAll(): void {
    for (const proxy of this.byKey.values()) proxy.followInTurn();
  }

  needed(proxy: QueueProxy): void {
    if (this.waiting.has(proxy)) return;
    this.waiting.add(proxy);
    this.onNeeded();
  }

  /** The queues whose home is unreachable while a client here waits for it. Recovery re-homes those first. */
  neededQueues(): QueueRecord[] {
    return Array.from(this.waiting).flatMap((proxy) => {
      const needs = proxy.needs();
      if (needs.length === 0) this.waiting.delete(proxy);
      return needs;
    });
  }

  /**
   * Passes unconfirmed publishes of a deleted queue to the queue that has its name now. Without one they count as
   * unroutable, and are confirmed. Salvaged messages are refused instead, so that their old copy keeps them.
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
