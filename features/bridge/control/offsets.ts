import type { Catalog } from '../../../broker/index.ts';
import { type Clock, loginOf, type Timer } from '../../../runtime/index.ts';
import { type BridgeDefinition, urlsOf } from './definition.ts';
import { definitionAt, keyOf, OFFSETS } from './store.ts';

/** Writes are batched, as each goes to every broker's disk. After a crash, messages since the last are repeated. */
const WRITE_MS = 1000;

/** Identifies the stream that an offset belongs to. It leaves out the host and the login, so those can change. */
function streamOf({ id, source }: BridgeDefinition): string {
  const [url] = urlsOf(source);
  const vhost = url && loginOf(url).vhost;
  return JSON.stringify([id, vhost, source.queue, source.address, source.offset]);
}

/** How far a bridge has read a remote stream. It is kept in the catalog, so that it survives restarts and moves. */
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
    // The first offset, or one that moves back, is written at once, because losing it would skip messages.
    const isUrgent = offset < (this.load() ?? Infinity);
    this.offset = offset;
    this.timer ??= this.clock.after(WRITE_MS, () => this.flush());
    if (isUrgent) this.flush(true);
  }

  flush(isUrgent = false): void {
    if (this.timer === undefined) return;
    this.timer.cancel();
    this.timer = undefined;
    const [stream, now] = [streamOf(this.bridge), definitionAt(this.catalog, this.key)];
    if (now === undefined || streamOf(now) !== stream) return;
    // Other sites get a new value at once, and a changed one only after minutes.
    if (isUrgent) this.catalog.setValue(OFFSETS, this.key, undefined);
    this.catalog.setValue(OFFSETS, this.key, Buffer.from(JSON.stringify([stream, this.offset])));
  }
}
