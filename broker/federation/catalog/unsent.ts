import { schema } from '../../../runtime/index.ts';
import { bindingCodec } from './bindings.ts';
import type { Slot } from './entries.ts';
import { type Entry, Kind, keyOf } from './entry.ts';

/** The longest that a temporary queue is kept from a far neighbour. */
const HOLD_MS = 30_000;

/** Users are needed first. Markers and unbinds must not be far behind the deletions that they explain. */
function isNeededFirst({ key, live }: Entry): boolean {
  return (
    key.startsWith(Kind.value) ||
    key.startsWith(Kind.deletionMarker) ||
    (!live && key.startsWith(Kind.binding))
  );
}

/**
 * The keys whose entries a neighbour has yet to be sent, in the order of their kinds' urgency. Entries are read when
 * they are sent, so several changes of a key cross as one, and a slow neighbour costs no more than the catalog has keys.
 */
export class Unsent {
  /** Changed since the lane opened. */
  readonly changes = new Set<string>();
  /** Found to differ by the comparison. */
  readonly backlog = new Set<string>();
  /** The brokers' rounds. One vouches for all that its sender had, so they go only when nothing else waits. */
  readonly rounds = new Set<string>();
  /** New temporary queues, each with the time to send it. Most are gone by then, and never cross. */
  private readonly held = new Map<string, number>();

  get nextReleaseMs(): number {
    return this.held.values().next().value ?? Infinity;
  }

  add(key: string): void {
    this.held.delete(key);
    (key.startsWith(Kind.round) ? this.rounds : this.changes).add(key);
  }

  addDiffering(slots: readonly Slot[]): void {
    for (const { entry } of slots) {
      this.held.delete(entry.key);
      if (isNeededFirst(entry) || entry.key.startsWith(Kind.round)) this.add(entry.key);
      else this.backlog.add(entry.key);
    }
  }

  hold(key: string, nowMs: number): void {
    this.held.set(key, nowMs + HOLD_MS);
  }

  /** Returns whether the key was held, so that the neighbour has never heard of it from here. */
  unhold(key: string): boolean {
    return this.held.delete(key);
  }

  release(untilMs = Infinity): void {
    for (const [key, dueMs] of this.held) {
      if (dueMs > untilMs) return;
      this.add(key);
    }
  }

  releaseDestinationOf(binding: Entry): void {
    if (this.held.size === 0) return;
    const { vhost, destination } = schema.decode(bindingCodec, binding.value).definition;
    const key = keyOf(Kind.queue, vhost, destination);
    if (this.held.has(key)) this.add(key);
  }
}
