import { schema } from '../../../runtime/index.ts';
import { bindingCodec } from './bindings.ts';
import type { Slot } from './entries.ts';
import { type Entry, Kind, keyOf } from './entry.ts';

/** The longest that a temporary queue is kept from a far neighbour. */
const TEMPORARY_MS = 30_000;
/** The same for a change of a checkpoint. */
const CHECKPOINT_MS = 10 * 60_000;

/** Users are needed first. Markers and unbinds must not be far behind the deletions that they explain. */
function isNeededFirst({ key, live }: Entry): boolean {
  return (
    key.startsWith(Kind.value) ||
    key.startsWith(Kind.deletionMarker) ||
    (!live && key.startsWith(Kind.binding))
  );
}

/** Keys that are each due a fixed time after they were first added. */
class Delayed {
  private readonly dueMs = new Map<string, number>();

  constructor(
    private readonly delayMs: number,
    private readonly onDue: (key: string) => void,
  ) {}

  get size(): number {
    return this.dueMs.size;
  }

  get nextMs(): number {
    return this.dueMs.values().next().value ?? Infinity;
  }

  add(key: string, nowMs: number): void {
    if (!this.dueMs.has(key)) this.dueMs.set(key, nowMs + this.delayMs);
  }

  delete(key: string): boolean {
    return this.dueMs.delete(key);
  }

  release(untilMs = Infinity): void {
    for (const [key, dueMs] of this.dueMs) {
      if (dueMs > untilMs) return;
      this.dueMs.delete(key);
      this.onDue(key);
    }
  }
}

/**
 * The keys whose entries a neighbour has yet to be sent, in the order of their kinds' urgency. Entries are read when
 * they are sent, so several changes of a key cross as one, and a slow neighbour costs no more than the catalog has keys.
 */
export class Unsent {
  /** Changes that others may be waiting for, and that can safely overtake: new names and values, and placements. */
  readonly urgent = new Set<string>();
  /** All else that has changed since the lane opened, in the order of the changes. */
  readonly changes = new Set<string>();
  /** Found to differ by the comparison. */
  readonly backlog = new Set<string>();
  /** The brokers' rounds. One vouches for all that its sender had, so they go only when nothing else waits. */
  readonly rounds = new Set<string>();
  /** New temporary queues. Most are gone before their time, and never cross. */
  readonly temporary = new Delayed(TEMPORARY_MS, (key) => this.addUrgent(key));
  /** Values that change all the time, and that far brokers seldom need. */
  readonly checkpoints = new Delayed(CHECKPOINT_MS, (key) => this.add(key));

  get hasChanges(): boolean {
    return this.urgent.size + this.changes.size > 0;
  }

  get nextReleaseMs(): number {
    return Math.min(this.temporary.nextMs, this.checkpoints.nextMs);
  }

  add(key: string): void {
    this.stopDelaying(key);
    this.urgent.delete(key);
    (key.startsWith(Kind.round) ? this.rounds : this.changes).add(key);
  }

  addUrgent(key: string): void {
    this.stopDelaying(key);
    if (!this.changes.has(key)) this.urgent.add(key);
  }

  addDiffering(slots: readonly Slot[]): void {
    for (const { entry } of slots) {
      this.stopDelaying(entry.key);
      if (isNeededFirst(entry) || entry.key.startsWith(Kind.round)) this.add(entry.key);
      else this.backlog.add(entry.key);
    }
  }

  release(untilMs = Infinity): void {
    this.temporary.release(untilMs);
    this.checkpoints.release(untilMs);
  }

  releaseDestinationOf(binding: Entry): void {
    if (this.temporary.size === 0) return;
    const { vhost, destination } = schema.decode(bindingCodec, binding.value).definition;
    const key = keyOf(Kind.queue, vhost, destination);
    if (this.temporary.delete(key)) this.add(key);
  }

  private stopDelaying(key: string): void {
    this.temporary.delete(key);
    this.checkpoints.delete(key);
  }
}
