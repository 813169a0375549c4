import type { Catalog } from '../../../broker/index.ts';
import { type Clock, loginOf, type Timer } from '../../../runtime/index.ts';
import { type BridgeDefinition, urlsOf } from './definition.ts';
import { definitionAt, keyOf, OFFSETS } from './store.ts';

/** Every write goes to all brokers and their disks. After a crash, what was carried since the last comes again. */
const WRITE_MS = 1000;

/** The offset stays when only the host or the login changes. */
function streamOf({ id, source }: BridgeDefinition): string {
  const [url] = urlsOf(source);
  const vhost = url && loginOf(url).vhost;
  return JSON.stringify([id, vhost, source.queue, source.address, source.offset]);
}

/** How far a bridge has read a stream. It is in the catalog, so that it survives restarts and moves. */
export class StoredOffset {
  private readonly key: string;
  private offset: number | undefined;
  private timer: Timer | undefined;

  constructor(
    private readonly catalog: Catalog,
    private readonly clock: Clock,
    private readonly bridge: BridgeDefinition,
  ) {
    this.key = keyOf(bridge.vhost, bridge.name);
  }

  load(): number | undefined {
    if (this.offset !== undefined) return this.offset;
    const stored = this.catalog.value(OFFSETS, this.key)?.toString() ?? '[]';
    const [stream, offset] = JSON.parse(stored) as [string?, number?];
    return stream === streamOf(this.bridge) ? offset : undefined;
  }

  save(offset: number): void {
    // To lose one of these would skip messages, so they are written at once.
    const isUrgent = offset < (this.load() ?? Infinity);
    this.offset = offset;
    this.timer ??= this.clock.after(WRITE_MS, () => this.flush());
    if (isUrgent) this.flush();
  }

  flush(): void {
    if (this.timer === undefined) return;
    this.timer.cancel();
    this.timer = undefined;
    const [stream, now] = [streamOf(this.bridge), definitionAt(this.catalog, this.key)];
    if (now !== undefined && streamOf(now) === stream)
      this.catalog.setValue(OFFSETS, this.key, Buffer.from(JSON.stringify([stream, this.offset])));
  }
}
