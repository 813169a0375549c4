import type { Timer } from '../../../runtime/index.ts';
import { StagedBody } from './body.ts';
import type { Staging } from './staging.ts';

/** The bodies and the memory that one connection or HTTP request has in staging. Closing it frees them all. */
export class StagingAccount {
  /** Set once the client has gone. Its bodies then fail where they would wait for an alarm's end or for the spool. */
  isAbandoned = false;
  readonly bodies = new Set<StagedBody>();
  private countedBytes = 0;
  private isClosed = false;
  private patience: Timer | undefined = undefined;

  constructor(
    readonly staging: Staging,
    /** Returns how many bytes have been read from the socket and not yet parsed. */
    readonly readAheadBytes: () => number = () => 0,
  ) {
    staging.accounts.add(this);
  }

  get hasSpooled(): boolean {
    for (const body of this.bodies) if (body.isSpooled) return true;
    return false;
  }

  /** Counts memory that the caller holds for publishes, or with a negative number, has let go. */
  count(bytes: number): void {
    if (this.isClosed) return;
    this.countedBytes += bytes;
    this.staging.memoryBytes += bytes;
    if (bytes < 0) this.staging.wake();
  }

  /** Begins a body whose size is known to lie between the two. Nothing is allocated until its first part comes. */
  begin(leastBytes: number, mostBytes: number): StagedBody {
    const body = new StagedBody(this, leastBytes, mostBytes);
    this.bodies.add(body);
    return body;
  }

  abandon(): void {
    this.isAbandoned = true;
    this.staging.wake();
  }

  abandonAfter(delayMs: number): void {
    this.patience = this.staging.clock.after(delayMs, () => this.abandon());
  }

  close(): void {
    this.patience?.cancel();
    for (const body of this.bodies) body.release();
    this.count(-this.countedBytes);
    this.isClosed = true;
    this.staging.accounts.delete(this);
  }
}
