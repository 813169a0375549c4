/**
 * Store and forward for exclusive queues. Such a queue is never re-homed, and its broker may be alive beyond a cut. So
 * while that is out of reach, the origin keeps the queue's messages in a copy of its own and confirms them. When the
 * broker is back, the copy is offered to it like any donor's. The messages are transient, as they are at the home.
 */
import type { Timer } from '../../../runtime/index.ts';
import { IdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Needs } from '../parts.ts';
import { MAY_BE_ALIVE_MS } from '../timing.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Op } from '../flow/index.ts';
import { openCopy } from '../holder/index.ts';

type Parts = Needs<'gate' | 'log' | 'recheck' | 'resources' | 'store' | 'scheduler' | 'windowShare'>;

/** For all of a broker's spools together. Each message counts `OVERHEAD_BYTES` more, which bounds their index too. */
const MOST_BYTES = 512 * 1024 * 1024;
const OVERHEAD_BYTES = 512;
/** They may hold this much even without spare disk. */
const LEAST_BYTES = 8 * 1024 * 1024;
/** During an alarm they shrink to this share at each reading, so that they can't keep the alarm on. */
const SHRINK_SHARE = 7 / 8;

const weightOf = (copy: Copy): number => copy.bytes + copy.held.size * OVERHEAD_BYTES;

/** Takes one proxy's publishes in place of the home, for as long as that is out of reach. */
export class Spool {
  private acceptedUpTo = 0;
  private isExpired = false;
  private hasWarned = false;
  private readonly all: Spools;
  private readonly timer: Timer;
  private readonly confirmSoon: () => void;

  constructor(
    private readonly parts: Parts,
    private readonly record: QueueRecord,
    private readonly source: number,
    confirm: (upTo: number) => void,
  ) {
    const all = (this.all = spoolsOf.get(parts) ?? new Spools(parts));
    spoolsOf.set(parts, all);
    this.confirmSoon = parts.scheduler.batch(() => {
      const upTo = this.acceptedUpTo;
      all.trimSoon();
      parts.gate.whenOpen(() => confirm(upTo));
    });
    this.timer = parts.scheduler.after(MAY_BE_ALIVE_MS, () => {
      this.isExpired = true;
      this.dropOldest(Infinity);
    });
    all.open.add(this);
  }

  get bytes(): number {
    const copy = this.parts.store.copies.get(this.record.key);
    return copy === undefined ? 0 : weightOf(copy);
  }

  send(op: Op): void {
    if (op.type !== 'publish') return;
    const { parts, record } = this;
    this.acceptedUpTo = op.counter + 1;
    this.confirmSoon();
    if (this.isExpired) return;
    if (!parts.store.copies.has(record.key)) parts.recheck.emit(record.key);
    const copy = openCopy(parts.store, record);
    const stamp = { epoch: record.placement.epoch, sequence: copy.nextSequence, ageMs: op.ageMs, returns: 0 };
    copy.add(this.source, op.counter, stamp, op.message);
  }

  /** Drops the oldest messages, of about so many bytes in all. */
  dropOldest(bytes: number): void {
    const copy = this.parts.store.copies.get(this.record.key);
    if (copy === undefined || copy.held.size === 0 || bytes === 0) return;
    const first = copy.held.countersOf(this.source)?.first() ?? 0;
    const count = Math.ceil(copy.held.size * Math.min(1, bytes / weightOf(copy)));
    copy.drop(count === copy.held.size ? copy.held.clone() : IdSet.of(this.source, first, first + count));
    if (this.hasWarned) return;
    this.hasWarned = true;
    const { vhost, name: queue } = this.record.definition;
    this.parts.log.warn(
      { vhost, queue },
      'dropping the oldest messages for an exclusive queue that is out of reach',
    );
  }

  /** Stops taking publishes. The copy stays until the home has fetched it, or the queue is deleted. */
  close(): void {
    this.timer.cancel();
    this.all.open.delete(this);
  }
}

const spoolsOf = new WeakMap<Parts, Spools>();

/** Keeps a broker's spools within their common bound, at the cost of the largest. */
class Spools {
  readonly open = new Set<Spool>();
  readonly trimSoon: () => void;
  private bytesAtTrim = 0;

  constructor(private readonly parts: Parts) {
    const { resources, scheduler } = parts;
    this.trimSoon = scheduler.batch(() => this.trim(resources.spareBytes > 0 ? Infinity : this.bytesAtTrim));
    resources.changed.on(() => {
      if (resources.hasAlarm) this.trim(this.bytesAtTrim * SHRINK_SHARE);
    });
  }

  private trim(roomBytes: number): void {
    const { windowShare } = this.parts;
    const limitBytes = Math.min(MOST_BYTES * windowShare, Math.max(LEAST_BYTES, roomBytes));
    const spools = Array.from(this.open);
    let bytes = spools.reduce((sum, spool) => sum + spool.bytes, 0);
    if (bytes > limitBytes) spools.sort((a, b) => b.bytes - a.bytes);
    for (const spool of spools) {
      if (bytes <= limitBytes) break;
      const before = spool.bytes;
      // Each keeps at least an equal share of the limit.
      spool.dropOldest(Math.min(bytes - limitBytes, Math.max(0, before - limitBytes / spools.length)));
      bytes -= before - spool.bytes;
    }
    this.bytesAtTrim = bytes;
  }
}
