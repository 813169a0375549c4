import { Deque } from '../../runtime/index.ts';
import { chunkCost, laneCost } from '../capacity.ts';
import type { Share } from '../mesh.ts';

/** Bytes that the budget has paid for, and when they must have left. */
interface Job {
  bytes: number;
  readonly dueMs: number;
}

/**
 * Polices one reserved share of a link, like a sporadic server. Waiting bytes become jobs with a deadline as far as the
 * budget goes, and their cost returns to the budget one period later. So no span of one period has more than the
 * share's bytes, which admission assumes. Bytes beyond the budget have no deadline, and wait for slack or for the
 * refill.
 */
export class Budget {
  private readonly jobs = new Deque<Job>();
  private readonly spent = new Deque<{ readonly cost: number; readonly atMs: number }>();
  private spentBytes = 0;
  private jobBytes = 0;
  private unpaidBytes = 0;
  private borrowedUntilMs = -Infinity;

  constructor(
    public share: Share,
    public chunkBytes: number,
  ) {}

  /** Infinity without a job. */
  get dueMs(): number {
    return this.jobs.at(0)?.dueMs ?? Infinity;
  }

  /** How many bytes may be sent now. */
  get grantedBytes(): number {
    return Math.min(this.jobBytes, this.chunkBytes);
  }

  /** To be called whenever more bytes wait, and before the jobs are looked at. */
  update(waitingBytes: number, nowMs: number): void {
    if (waitingBytes < this.jobBytes) this.sent(this.jobBytes - waitingBytes);
    this.unpaidBytes = Math.min(this.unpaidBytes, waitingBytes - this.jobBytes);
    for (let first = this.spent.at(0); first !== undefined; first = this.spent.at(0)) {
      const backAtMs = first.atMs + this.share.periodMs;
      if (backAtMs > nowMs) break;
      this.spent.shift();
      this.spentBytes -= first.cost;
      // A link that was held up for long doesn't make up for it.
      this.pay(nowMs - backAtMs > this.share.periodMs ? nowMs : backAtMs);
    }
    this.unpaidBytes = waitingBytes - this.jobBytes;
    this.pay(nowMs);
  }

  /**
   * A sender that was late once is ahead of its budget from then on. Its waiting bytes may become the job of the
   * next period now, if that is due before `rivalMs`. The job keeps its own deadline, so no other share suffers.
   */
  borrowBefore(rivalMs: number, nowMs: number): void {
    const first = this.spent.at(0);
    if (first === undefined || first.atMs > nowMs || this.jobBytes > 0 || this.unpaidBytes === 0) return;
    const backAtMs = first.atMs + this.share.periodMs;
    if (backAtMs + this.share.deadlineMs >= rivalMs) return;
    this.spent.shift();
    this.spentBytes -= first.cost;
    this.borrowedUntilMs = backAtMs;
    this.pay(backAtMs);
  }

  sent(bytes: number): void {
    for (let left = bytes, job = this.jobs.at(0); left > 0 && job !== undefined; job = this.jobs.at(0)) {
      const part = Math.min(left, job.bytes);
      job.bytes -= part;
      this.jobBytes -= part;
      left -= part;
      if (job.bytes === 0) this.jobs.shift();
    }
  }

  private pay(soonestMs: number): void {
    const atMs = Math.max(soonestMs, this.borrowedUntilMs);
    const bytes = this.affordableBytes();
    if (bytes <= 0) return;
    const cost = laneCost(bytes, this.chunkBytes);
    this.spent.push({ cost, atMs });
    this.spentBytes += cost;
    this.jobs.push({ bytes, dueMs: atMs + this.share.deadlineMs });
    this.jobBytes += bytes;
    this.unpaidBytes -= bytes;
  }

  private affordableBytes(): number {
    const { unpaidBytes, chunkBytes } = this;
    const free = this.share.bytes - this.spentBytes;
    if (laneCost(unpaidBytes, chunkBytes) <= free) return unpaidBytes;
    const chunks = Math.floor(free / chunkCost(chunkBytes));
    if (chunks > 0) return chunks * chunkBytes;
    // Spending a leftover on part of a message would cost that message a second header.
    return free * 2 < this.share.bytes ? 0 : free - (chunkCost(free) - free);
  }
}
