import { IdSet } from '../../model/index.ts';
import { nameOf } from '../catalog/index.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Needs } from '../parts.ts';
import { MAY_BE_ALIVE_MS } from '../timing.ts';
import type { QueueState } from './queue-state.ts';

type Parts = Needs<'catalog' | 'log' | 'resources' | 'scheduler' | 'windowShare'>;

/** For each outbox of a site. Each message counts `OVERHEAD_BYTES` more, which bounds the index too. */
const MOST_SHARED_BYTES = 2 * 1024 * 1024 * 1024;
/** For all of a broker's own outboxes together. */
const MOST_OWN_BYTES = 512 * 1024 * 1024;
const OVERHEAD_BYTES = 512;
/** Either kind may hold this much even without spare disk. */
const LEAST_BYTES = 8 * 1024 * 1024;
/** During an alarm, own outboxes shrink to this share at each reading, so that they can't keep the alarm on. */
const SHRINK_SHARE = 7 / 8;
const LOOK_MS = 500;

const weightOf = ({ copy }: QueueState): number => copy.bytes + copy.held.size * OVERHEAD_BYTES;

interface Own {
  readonly record: QueueRecord;
  hasWarned: boolean;
}

/**
 * Keeps outboxes from taking the disk that the site's own queues need. A site's outbox holds confirmed persistent
 * messages, so when it is full its publishers wait. A broker's own outboxes hold transient ones, and drop the oldest.
 */
export class OutboxBounds {
  private readonly own = new Map<QueueState, Own>();
  private readonly waiting = new Map<QueueState, (() => void)[]>();
  private readonly trimSoon: () => void;
  private bytesAtTrim = 0;

  constructor(private readonly parts: Parts) {
    const { resources, scheduler } = parts;
    this.trimSoon = scheduler.batch(() => this.trim(resources.spareBytes > 0 ? Infinity : this.bytesAtTrim));
    resources.changed.on(() => {
      if (resources.hasAlarm) this.trim(this.bytesAtTrim * SHRINK_SHARE);
    });
  }

  /** Calls back, at once if it can, when the outbox may confirm what it has taken. */
  whenRoom(record: QueueRecord, state: QueueState, resume: () => void): void {
    if (record.definition.owner !== undefined) {
      if (!this.own.has(state)) this.watch(record, state);
      this.trimSoon();
      return resume();
    }
    const waiters = this.waiting.get(state);
    if (waiters !== undefined) return void waiters.push(resume);
    if (!this.isFull(state)) return resume();
    this.waiting.set(state, [resume]);
    this.warn(record, 'the messages that wait for a far queue fill their space, so its publishers must wait');
    this.awaitRoom(state);
  }

  remove(state: QueueState): void {
    this.own.delete(state);
    this.waiting.delete(state);
  }

  private isFull(state: QueueState): boolean {
    const { resources, windowShare } = this.parts;
    return weightOf(state) > (resources.spareBytes > 0 ? MOST_SHARED_BYTES * windowShare : LEAST_BYTES);
  }

  private awaitRoom(state: QueueState): void {
    this.parts.scheduler.after(LOOK_MS, () => {
      const waiters = this.waiting.get(state);
      if (waiters === undefined) return;
      if (this.isFull(state)) return this.awaitRoom(state);
      this.waiting.delete(state);
      for (const resume of waiters) resume();
    });
  }

  /** An exclusive queue's broker may be alive beyond a cut, but not for ever. */
  private watch(record: QueueRecord, state: QueueState): void {
    const { catalog, scheduler } = this.parts;
    const own = { record, hasWarned: false };
    this.own.set(state, own);
    if (catalog.queues.find(record.definition.target as string)?.definition.owner === undefined) return;
    const look = (): void => {
      if (!this.own.has(state)) return;
      const isOld = (id = state.backlog.head()): boolean =>
        id !== undefined && state.copy.stamped(id.source, id.counter).ageMs >= MAY_BE_ALIVE_MS;
      if (isOld()) this.dropOldest(state, own, Infinity);
      scheduler.after(MAY_BE_ALIVE_MS / 24, look);
    };
    look();
  }

  /** Keeps the own outboxes within their common bound, at the cost of the largest. */
  private trim(roomBytes: number): void {
    const limitBytes = Math.min(MOST_OWN_BYTES * this.parts.windowShare, Math.max(LEAST_BYTES, roomBytes));
    const all = Array.from(this.own);
    let bytes = all.reduce((sum, [state]) => sum + weightOf(state), 0);
    if (bytes > limitBytes) all.sort(([a], [b]) => weightOf(b) - weightOf(a));
    for (const [state, own] of all) {
      if (bytes <= limitBytes) break;
      const before = weightOf(state);
      // Each keeps at least an equal share of the limit.
      this.dropOldest(
        state,
        own,
        Math.min(bytes - limitBytes, Math.max(0, before - limitBytes / all.length)),
      );
      bytes -= before - weightOf(state);
    }
    this.bytesAtTrim = bytes;
  }

  /** Drops the oldest messages, of about so many bytes in all. */
  private dropOldest(state: QueueState, own: Own, bytes: number): void {
    let left = Math.ceil(state.copy.held.size * Math.min(1, bytes / weightOf(state)));
    const ids = new IdSet();
    state.backlog.ids.forEachRange((source, start, end) => {
      const count = Math.min(left, end - start);
      if (count > 0) ids.add(source, start, start + count);
      left -= count;
    });
    if (ids.size === 0) return;
    state.discard(ids);
    if (!own.hasWarned)
      this.warn(own.record, 'dropping the oldest transient messages for a queue that is out of reach');
    own.hasWarned = true;
  }

  private warn({ definition }: QueueRecord, text: string): void {
    const { vhost, name: queue } = nameOf(definition.target as string);
    this.parts.log.warn({ vhost, queue }, text);
  }
}
