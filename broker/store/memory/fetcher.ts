import { DecodeError, type Log, messageOf, Reader, Signal } from '../../../runtime/index.ts';
import { IdSet, type Message } from '../../model/index.ts';
import { type Disk, salvage, unlessLost } from '../disk/index.ts';
import { findFrames, type Frame, frameHolding, readMessage, type Segment } from '../log/index.ts';
import type { MessageLocator } from './message-locator.ts';
import { rowOf } from './slots.ts';

/** Reading past a gap this small is cheaper than another read. */
const BRIDGED_BYTES = 16 * 1024;
const MOST_READS = 8;

/** One stretch of whole frames, and the messages that are wanted from it. */
interface Read {
  readonly segment: Segment;
  readonly start: number;
  end: number;
  readonly slots: number[];
  readonly offsets: number[];
}

/** Collects messages to read from disk, and merges their places into a few reads within a budget of bytes. */
export class ReadPlan {
  readonly reads: Read[] = [];
  bytes = 0;

  constructor(
    private readonly locator: MessageLocator,
    private readonly budgetBytes: number,
  ) {}

  /** False if the message is over the budget, which the first never is, or isn't written yet. */
  include(slot: number): boolean {
    const slab = this.locator.slots.slab(slot);
    const segment = this.locator.segmentOf(slab, rowOf(slot));
    const offset = slab.offset[rowOf(slot)] as number;
    if (segment === undefined || offset >= segment.writtenBytes) return false;
    const last = this.reads.at(-1);
    const isCovered = last?.segment === segment && offset >= last.start && offset < last.end;
    const read = isCovered ? last : this.cover(segment, offset);
    read?.slots.push(slot);
    read?.offsets.push(offset);
    return read !== undefined;
  }

  private cover(segment: Segment, offset: number): Read | undefined {
    const { start, end } = segment.blockAround(offset);
    const last = this.reads.at(-1);
    const follows = last?.segment === segment && start >= last.start && start - last.end <= BRIDGED_BYTES;
    const bytes = end - (follows ? last.end : start);
    if (last !== undefined && this.bytes + bytes > this.budgetBytes) return undefined;
    if (!follows && this.reads.length === MOST_READS) return undefined;
    this.bytes += bytes;
    if (follows) last.end = end;
    else this.reads.push({ segment, start, end, slots: [], offsets: [] });
    return this.reads.at(-1);
  }
}

export function decodeAt(frames: readonly Frame[], offset: number): Message | undefined {
  const frame = frameHolding(frames, offset);
  try {
    return frame && readMessage(new Reader(frame.records, offset - frame.recordsStart));
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

/** Reads and checks messages from disk, for the loader and the compactor. Damaged ones are reported and dropped. */
export class Fetcher {
  /** With the key of each copy that has lost messages. */
  readonly foundDamage = new Signal<string>();

  constructor(
    private readonly locator: MessageLocator,
    private readonly disk: Disk,
    private readonly log: Log,
  ) {}

  /**
   * Calls `use` with the messages, by slot, less those that were let go or moved meanwhile. Returns false,
   * with nothing dropped, if the disk can't be read just now.
   */
  async fetch({ reads }: ReadPlan, use: (messages: Map<number, Message>) => void): Promise<boolean> {
    const results = await Promise.all(reads.map((read) => this.framesOf(read)));
    if (results.includes(undefined)) return false;
    const messages = new Map<number, Message>();
    reads.forEach((read, index) => this.decode(read, results[index] as Frame[], messages));
    use(messages);
    return true;
  }

  private async framesOf({ segment, start, end }: Read): Promise<Frame[] | undefined> {
    try {
      const into = Buffer.allocUnsafeSlow(end - start);
      const bytes = await this.disk.read(segment.name, start, into).catch(unlessLost);
      return findFrames(bytes ?? (await salvage(this.disk, segment.name, start, into)), start, segment);
    } catch (error) {
      this.log.warn({ file: segment.name, error: messageOf(error) }, 'a read failed and will be tried again');
      return undefined;
    }
  }

  private decode({ segment, slots, offsets }: Read, frames: Frame[], into: Map<number, Message>): void {
    const lost: number[] = [];
    let message: Message | undefined;
    slots.forEach((slot, index) => {
      const offset = offsets[index] as number;
      // References to one body get one object, so that it stays shared when it is moved.
      if (offset !== offsets[index - 1]) message = decodeAt(frames, offset);
      const slab = this.locator.slots.slabIfAny(slot);
      const row = rowOf(slot);
      if (slab?.offset[row] !== offset || this.locator.segmentOf(slab, row) !== segment) return;
      // What the disk has lost may still be in memory.
      const found = message ?? this.locator.peek(slot);
      if (found === undefined) lost.push(slot);
      else into.set(slot, found);
    });
    if (lost.length > 0) this.dropLost(segment, lost);
  }

  private dropLost(segment: Segment, lost: readonly number[]): void {
    this.log.error(
      { file: segment.name, messages: lost.length },
      'damaged messages were dropped from this disk',
    );
    this.locator[segment.kind].markDamaged(segment);
    const keys = new Set<string>();
    for (const slot of lost) {
      const { owner, source } = this.locator.slots.indexOf(slot);
      owner.drop(IdSet.of(source, this.locator.slots.counterOf(slot)));
      keys.add(owner.key);
    }
    for (const key of keys) this.foundDamage.emit(key);
  }
}
