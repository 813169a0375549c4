import { Signal } from '../../runtime/index.ts';
import type { Meta } from './api.ts';
import type { Change, SegmentLog, Uptime } from './log/index.ts';

/** Implements `Meta`: the named values are kept in memory, and each change is written to the journal. */
export class StoredMeta implements Meta {
  /** Values are Latin-1 strings: a third of a small `Buffer`'s size, and they pin nothing. */
  private readonly values = new Map<string, string>();

  readonly changed = new Signal();
  /** The uptime of the latest change. */
  changedAtMs = 0;

  constructor(
    private readonly journal: SegmentLog,
    private readonly uptime: Uptime,
  ) {}

  get size(): number {
    return this.values.size;
  }

  get(key: string): Buffer | undefined {
    const value = this.values.get(key);
    return value === undefined ? undefined : Buffer.from(value, 'latin1');
  }

  entries(prefix: string): [key: string, value: Buffer][] {
    const found: [string, Buffer][] = [];
    for (const [key, value] of this.values) {
      if (key.startsWith(prefix)) found.push([key, Buffer.from(value, 'latin1')]);
    }
    return found;
  }

  put(key: string, value: Buffer): void {
    const text = value.toString('latin1');
    if (this.values.get(key) === text) return;
    this.values.set(key, text);
    this.record({ type: 'put', key, value });
  }

  putNow(key: string, value: Buffer): void {
    this.put(key, value);
    this.journal.afterCommit(() => {});
  }

  delete(key: string): void {
    if (this.values.delete(key)) this.record({ type: 'delete', key });
  }

  /** Gives the changes that stand for these values in a checkpoint. */
  summarize(write: (change: Change) => void): void {
    for (const [key, value] of this.values) write({ type: 'put', key, value: Buffer.from(value, 'latin1') });
  }

  private record(change: Change): void {
    this.journal.record(change);
    this.changedAtMs = this.uptime.now();
    this.changed.emit();
  }
}
