/**
 * Optional indexes over a backlog's ready ids. Each costs time for every message, so a queue has only those it needs.
 */
import { IdSet, type Message, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';

/** `enter` is called when an id becomes ready, and again if its message is fetched from another broker later. */
export interface Index {
  enter(ids: ReadonlyIdSet): void;
  leave(ids: ReadonlyIdSet): void;
}

/** Sorts the ready ids into levels by priority. Ids whose messages aren't here yet wait at the lowest level. */
export class PriorityIndex implements Index {
  readonly sets: readonly IdSet[];

  constructor(
    count: number,
    private readonly copy: Copy,
    private readonly levelOf: (id: { source: number; counter: number }) => number,
  ) {
    this.sets = Array.from({ length: count }, () => new IdSet());
  }

  enter(ids: ReadonlyIdSet): void {
    this.leave(ids);
    const here = ids.intersect(this.copy.held);
    if (here.size < ids.size) this.sets.at(-1)?.addAll(ids.without(here));
    here.forEach((source, counter) => {
      this.sets[this.levelOf({ source, counter })]?.add(source, counter);
    });
  }

  leave(ids: ReadonlyIdSet): void {
    for (const level of this.sets) level.removeAll(ids);
  }
}

/** Sums the bodies of the ready messages on this broker, for `x-max-length-bytes`. */
export class ByteCount implements Index {
  bytes = 0;
  private readonly counted = new IdSet();

  constructor(private readonly copy: Copy) {}

  enter(ids: ReadonlyIdSet): void {
    const fresh = ids.intersect(this.copy.held).without(this.counted);
    this.counted.addAll(fresh);
    this.bytes += this.bytesOf(fresh);
  }

  leave(ids: ReadonlyIdSet): void {
    const gone = ids.intersect(this.counted);
    this.counted.removeAll(gone);
    // The size of a message that the disk has lost is unknown, so the sum is reset whenever the queue is empty.
    this.bytes = this.counted.size === 0 ? 0 : this.bytes - this.bytesOf(gone.intersect(this.copy.held));
  }

  private bytesOf(ids: ReadonlyIdSet): number {
    let bytes = 0;
    ids.forEach((source, counter) => {
      bytes += this.copy.bodyBytes(source, counter);
    });
    return bytes;
  }
}

/** The ready ids that one consumer's selector hasn't been tried on, so that it tests each message only once. */
export class SelectorIndex implements Index {
  readonly untested = new IdSet();

  constructor(
    readonly matches: (message: Message) => boolean,
    private readonly refilled: () => void,
  ) {}

  enter(ids: ReadonlyIdSet): void {
    this.untested.addAll(ids);
    this.refilled();
  }

  leave(ids: ReadonlyIdSet): void {
    this.untested.removeAll(ids);
  }
}
