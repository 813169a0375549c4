/** Tracks the position in a RabbitMQ stream, which keeps its messages and doesn't remember what a consumer has read. */
import { type Clock, sleep } from '../../../runtime/index.ts';
import { withAttempt, type BridgeAttempt } from './attempt.ts';
import type { Source, Offset, Receive, Received } from './ends.ts';

const LEAST_QUIET_MS = 1000;

/** Stores the offset to resume from, across restarts and moves. */
export interface OffsetStore {
  load(): number | undefined;
  save(offset: number): void;
}

/** Opens a connection to the source. */
export type Reader = (offset: Offset, attempt: BridgeAttempt, take: Receive) => Promise<Source>;

/** Reads a remote source for one attempt. If it is a stream, the oldest unsettled offset is saved as it advances. */
export class SourceReader {
  /** The unsettled offsets in order of arrival, which is also their order in the stream. */
  private readonly unsettled = new Set<number>();
  private resumesAt: number | undefined;
  private next: number | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly store: OffsetStore | undefined,
    private readonly attempt: BridgeAttempt,
    private readonly read: Reader,
  ) {}

  open(start: Offset, take: Receive): Promise<Source> {
    this.resumesAt = this.store?.load();
    return this.read(this.resumesAt ?? start, this.attempt, (received) => take(this.track(received)));
  }

  /**
   * Resolves once an offset to resume from is known. A consumer that starts at a stream's end isn't told where that is,
   * so unless a message arrives, the end has to be looked up.
   */
  async ensureResumable(start: Offset): Promise<void> {
    if (this.resumesAt !== undefined) return void this.checkNotReplaced(this.resumesAt).catch(() => {});
    if (start !== 'next' && start !== 'last') return;
    const end = await this.endFrom('last');
    if (this.isIdle) this.store?.save(end);
  }

  private get isIdle(): boolean {
    return this.next === undefined && !this.attempt.hasFailed;
  }

  private track(received: Received): Received {
    // A message that can't be read doesn't tell its offset.
    const offset =
      received.offset ?? (received.defect === undefined ? undefined : (this.next ?? this.resumesAt));
    if (offset === undefined || received.hasMore || this.attempt.hasFailed) return received;
    if (this.next === undefined) this.store?.save(offset);
    this.next = offset + 1;
    this.unsettled.add(offset);
    const settle = (): void => {
      received.settle();
      this.unsettled.delete(offset);
      const [oldest] = this.unsettled;
      this.store?.save(oldest ?? this.next ?? offset);
    };
    return { ...received, settle };
  }

  /** Detects a stream that was deleted and declared again. It counts from 0, so the old offset would skip messages. */
  private async checkNotReplaced(offset: number): Promise<void> {
    await sleep(this.clock, LEAST_QUIET_MS);
    // Two probes must agree, because a stalled connection looks like a stream without messages.
    for (const from of [offset - 1, 'last'] as const)
      if (offset === 0 || !this.isIdle || (await this.endFrom(from)) >= offset) return;
    if (!this.isIdle) return;
    this.store?.save(0);
    this.attempt.fail(new Error('the stream is a new one, and is read from its start'));
  }

  /** Finds the stream's end by reading on a second connection until that falls quiet. It forwards nothing. */
  private endFrom(from: Offset): Promise<number> {
    return withAttempt(this.attempt, async (probe) => {
      let end = 0;
      const startMs = this.clock.now();
      this.attempt.onEnd(() => probe.end());
      const sourceEnd = await this.read(from, probe, (received) => {
        end = Math.max(end, (received.offset ?? -1) + 1);
        received.settle();
      });
      // Opening took several round trips, so that much silence means that no more is coming.
      const quietMs = Math.max(LEAST_QUIET_MS, this.clock.now() - startMs);
      for (
        let before = -1;
        this.isIdle && !probe.hasFailed && (before !== end || sourceEnd.isReceiving());
      ) {
        before = end;
        await sleep(this.clock, quietMs);
      }
      return end;
    });
  }
}
