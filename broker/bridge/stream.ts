/** Reading from a RabbitMQ stream, which keeps its messages and doesn't remember what a consumer has had. */
import { type Clock, sleep } from '../../runtime/index.ts';
import type { Inlet, Taken } from './ends.ts';

const LEAST_QUIET_MS = 1000;

/** Keeps the offset to go on from, across restarts and moves. */
export interface OffsetStore {
  load(): number | undefined;
  save(offset: number): void;
}

/** Follows the messages of one attempt, and saves the offset of the oldest that isn't settled. */
export class OffsetTracker {
  /** What the attempt asks the source for, if the bridge has read from it before. */
  readonly resumesAt: number | undefined;
  /** In the order of their arrival, which is theirs in the stream. */
  private readonly unsettled = new Set<number>();
  private next: number | undefined;

  constructor(private readonly store: OffsetStore) {
    this.resumesAt = store.load();
  }

  get isPlaced(): boolean {
    return (this.next ?? this.resumesAt) !== undefined;
  }

  /** Returns the message with a `settle` that also moves the offset. Throws if the stream has been replaced. */
  follow(taken: Taken): Taken {
    // A message that can't be read doesn't tell its offset.
    const offset = taken.offset ?? (taken.flaw === undefined ? undefined : (this.next ?? this.resumesAt));
    if (offset === undefined || taken.hasMore) return taken;
    if (this.next === undefined) {
      const isReplaced = offset < (this.resumesAt ?? 0);
      this.store.save(isReplaced ? 0 : offset);
      if (isReplaced) throw new Error('the stream is a new one, and is read from its start');
    }
    this.next = offset + 1;
    this.unsettled.add(offset);
    const settle = (): void => {
      taken.settle();
      this.unsettled.delete(offset);
      const [oldest] = this.unsettled;
      this.store.save(oldest ?? this.next ?? offset);
    };
    return { ...taken, settle };
  }

  /**
   * A consumer that starts at a stream's end isn't told where that is, so until a message comes it couldn't resume.
   * This reads the stream's last chunk on a second connection, until that falls quiet, and carries none of it.
   */
  async findEnd(
    clock: Clock,
    readLast: (take: (taken: Taken) => void) => Promise<Inlet>,
    isOver: () => boolean,
  ): Promise<void> {
    let end = 0;
    const startMs = clock.now();
    const inlet = await readLast((taken) => {
      end = Math.max(end, (taken.offset ?? -1) + 1);
      taken.settle();
    });
    // Opening took several round trips, which is long enough to wait for more.
    const quietMs = Math.max(LEAST_QUIET_MS, clock.now() - startMs);
    for (let before = -1; before !== end || inlet.isReceiving(); ) {
      before = end;
      await sleep(clock, quietMs);
      if (this.isPlaced || isOver()) return;
    }
    this.store.save(end);
  }
}
