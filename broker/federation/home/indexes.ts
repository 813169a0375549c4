/** Other views of a backlog's ready ids. They cost something for each message, so only queues that need one have it. */
import { IdSet, type Message, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';

/** An id enters when it becomes ready, and again if its message is fetched later. */
export interface Index {
  enter(ids: ReadonlyIdSet): void;
  leave(ids: ReadonlyIdSet): void;
}

/** The ids by level, such as their priority. Those whose messages aren't here yet wait at the last, by the range. */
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

/** The bytes in the bodies of the ready messages that are here. */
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
    // A message that the disk lost can't be weighed again, so the sum is put right whenever the queue is empty.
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

/** The ready ids that a consumer with a selector hasn't looked at. So each is tested once, however long it stays. */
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
