import type { ReadonlyIdSet } from '../../model/index.ts';
import {
  type AddRecord,
  bodyBytesAt,
  type Change,
  type Checkpoint,
  type Frame,
  frameHolding,
  isVital,
  readRecords,
  type RecordVisitor,
  REFERENCE_BYTES,
  type Segment,
} from '../log/index.ts';
import { type CopyParts, StoredCopy } from '../copy.ts';
import type { StoredMeta } from '../meta.ts';

/** Rebuilds the copies and named values at start-up: from a checkpoint, the segments before it, and those after it. */
export class JournalReplay {
  /** The latest time on the disk. */
  uptimeMs = 0;
  /** The time of the latest change to the named values that the segments after the checkpoint have. */
  valuesChangedAtMs = -1;
  /** The segments before the checkpoint that it needs. */
  olderSegments: readonly number[] = [];
  /** Until `catchUp`: the ids that the checkpoint has as held. Other records of that time are void. */
  private heldAtCheckpoint: Map<string, ReadonlyIdSet> | undefined = new Map();
  private amendments: Change[] = [];
  /** The mirror stands for the changes to named values before this time. */
  private mirroredUpToMs = 0;

  constructor(
    private readonly parts: CopyParts,
    private readonly meta: StoredMeta,
  ) {}

  /** Call this first. The named values are taken from the newer of the checkpoint and the mirror. */
  begin(checkpoint: Checkpoint | undefined, mirror: Checkpoint | undefined): void {
    const newer = (mirror?.uptimeMs ?? -1) > (checkpoint?.uptimeMs ?? -1) ? mirror : checkpoint;
    if (newer === mirror) this.mirroredUpToMs = mirror?.uptimeMs ?? 0;
    for (const change of newer?.changes ?? []) if (change.type === 'put') this.apply(change);
    this.uptimeMs = checkpoint?.uptimeMs ?? 0;
    for (const change of checkpoint?.changes ?? []) {
      if (change.type === 'amend') this.amendments.push(change);
      else if (change.type !== 'put') this.apply(change);
    }
  }

  /** Call this between the segments before the checkpoint and those after it. */
  catchUp(): void {
    this.heldAtCheckpoint = undefined;
    for (const change of this.amendments.splice(0)) this.apply(change);
  }

  /** Returns whether the segment has its end record. */
  segment(segment: Segment, frames: readonly Frame[]): boolean {
    let nowMs = 0;
    let ended = false;
    let unreferenced = 0;
    let frameStart = 0;
    const visitor: RecordVisitor = {
      time: (timeMs) => {
        nowMs = timeMs;
        this.uptimeMs = Math.max(this.uptimeMs, timeMs);
      },
      change: (change, encodedBytes) => {
        segment.changeBytes += encodedBytes;
        if (this.heldAtCheckpoint !== undefined) return;
        if (isVital(change)) segment.lastVitalOffset = frameStart;
        const isNamed = change.type === 'put' || change.type === 'delete';
        if (isNamed) this.valuesChangedAtMs = nowMs;
        if (!isNamed || nowMs >= this.mirroredUpToMs) this.apply(change);
      },
      end: () => (ended = true),
      body: (size) => {
        segment.addedWeight += size;
        unreferenced++;
      },
      add: (record) => {
        segment.addedWeight += REFERENCE_BYTES;
        if (--unreferenced < 0) segment.sharesBodies = true;
        const frame = this.counts(record) ? frameHolding(frames, record.bodyOffset) : undefined;
        if (frame !== undefined)
          this.copy(record.stream.key).restore(record, bodyBytesAt(frame, record.bodyOffset), segment, nowMs);
      },
    };
    for (const frame of frames) {
      frameStart = frame.start;
      segment.noteFrame(frameStart);
      if (!readRecords(frame, visitor)) segment.damaged = true;
    }
    return ended;
  }

  private counts({ stream, counter }: AddRecord): boolean {
    if (this.heldAtCheckpoint === undefined) return true;
    return this.heldAtCheckpoint.get(stream.key)?.has(stream.source, counter) ?? false;
  }

  /** Any record makes its copy, so that losing the one that created it loses nothing more. */
  private copy(key: string): StoredCopy {
    return this.parts.copies.get(key) ?? new StoredCopy(this.parts, key, true);
  }

  private apply(change: Change): void {
    switch (change.type) {
      case 'create':
        this.copy(change.key);
        return;
      case 'held':
        this.heldAtCheckpoint?.set(this.copy(change.key).key, change.ids);
        return;
      case 'segments':
        this.olderSegments = change.numbers;
        return;
      case 'destroy':
        return this.copy(change.key).destroy();
      case 'hold':
        return this.copy(change.key).hold(change.placement);
      case 'settle':
        return this.copy(change.key).settle(change.ids);
      case 'drop':
        return this.copy(change.key).drop(change.ids);
      case 'forget':
        return this.copy(change.key).forgetSettled(change.source);
      case 'amend':
        return this.copy(change.key).amend(change.source, change.counter, change);
      case 'put':
        return this.meta.put(change.key, change.value);
      case 'delete':
        return this.meta.delete(change.key);
    }
  }
}
