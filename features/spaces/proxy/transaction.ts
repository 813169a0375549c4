import type { Clock, Timer } from '../../../runtime/index.ts';
import type { ExtensionAnswer } from '../../../broker/federation/index.ts';
import { IdSet } from '../../../broker/model/index.ts';
import {
  bytesOf,
  conflict,
  full,
  LIMITS,
  type Ranges,
  rangesOf,
  type Result,
  REUSED_ID,
  sliceMs,
  SpaceRefusal,
  UNKNOWN_TRANSACTION,
  type Write,
} from '../model/index.ts';
import type { MemoryBudget } from './memory-budget.ts';
import { removes, type Request } from './request.ts';

const REMEMBERED_REQUESTS = 8;

/** Sends a request to the home, which only lends the tuples that the request removes. */
type AskHome = (request: Request) => Promise<{ readonly result: Result; readonly loan?: ExtensionAnswer }>;

/**
 * A transaction, which lives at its client's broker. Its writes wait here until the commit. Its takes are held like
 * unacknowledged deliveries, so they survive a change of home, and return to the space if this broker dies.
 */
export class SpaceTransaction {
  readonly writes = new Set<Write>();
  private readonly ending = new AbortController();
  private readonly loans: ExtensionAnswer[] = [];
  private readonly releases: (() => void)[] = [];
  private readonly answers = new Map<string, { readonly digest: string; readonly result: Promise<Result> }>();
  private writtenBytes = 0;
  private written = 0;
  private running = 0;
  private last: Promise<unknown> = Promise.resolve();
  private lease: Timer | undefined;
  private committed: Promise<Result> | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly budget: MemoryBudget,
    readonly leaseMs: number,
  ) {
    this.renew();
  }

  /** Aborted once the transaction has ended, in whatever way. */
  get signal(): AbortSignal {
    return this.ending.signal;
  }

  get takes(): Ranges {
    const ids = new IdSet();
    for (const { lent } of this.loans) ids.addAll(lent);
    return rangesOf(ids);
  }

  /** Restarts the lease, which is suspended while a request runs. */
  renew(): void {
    this.lease?.cancel();
    if (this.running === 0 && !this.signal.aborted)
      this.lease = this.clock.after(this.leaseMs, () => this.abort());
  }

  perform(request: Request, digest: string, askHome: AskHome): Promise<Result> {
    if (this.committed !== undefined) throw conflict('the transaction is being committed');
    const { requestId } = request;
    const earlier = requestId === undefined ? undefined : this.answers.get(requestId);
    if (earlier !== undefined && earlier.digest !== digest) throw conflict(REUSED_ID);
    const result = this.serialize(async () => {
      // As outside a transaction, an attempt that changed nothing isn't remembered.
      const before = await earlier?.result.catch(() => undefined);
      return before?.tuple || before?.count ? before : this.execute(request, askHome);
    });
    if (requestId !== undefined) this.remember(requestId, digest, result);
    return result;
  }

  /** Ends the transaction, whether or not `commit` succeeds. After an `unavailable`, the home may have applied it. */
  commit(commit: () => Promise<Result>): Promise<Result> {
    if (this.committed !== undefined) return this.committed;
    this.committed = this.serialize(commit);
    this.committed.then(
      () => this.end('ack'),
      () => this.end('release'),
    );
    return this.committed;
  }

  /** Returns false if the commit has already begun. */
  abort(): boolean {
    if (this.committed === undefined) this.end('release');
    return this.committed === undefined;
  }

  private end(outcome: 'ack' | 'release'): void {
    this.lease?.cancel();
    for (const loan of this.loans.splice(0)) loan[outcome]();
    for (const release of this.releases.splice(0)) release();
    this.ending.abort();
  }

  private checkOpen(): void {
    if (this.signal.aborted) throw new SpaceRefusal('not_found', UNKNOWN_TRANSACTION);
  }

  private serialize(task: () => Promise<Result>): Promise<Result> {
    this.running++;
    this.renew();
    const result = this.last.then(() => {
      this.checkOpen();
      return task();
    });
    this.last = result
      .catch(() => {})
      .then(() => {
        this.running--;
        this.renew();
      });
    return result;
  }

  /** Requests run one after the other, so only the latest few can still be retried. */
  private remember(requestId: string, digest: string, result: Promise<Result>): void {
    this.answers.delete(requestId);
    this.answers.set(requestId, { digest, result });
    if (this.answers.size > REMEMBERED_REQUESTS)
      this.answers.delete(this.answers.keys().next().value as string);
  }

  private async execute(request: Request, askHome: AskHome): Promise<Result> {
    const { op, writes, limit = LIMITS.results } = request;
    const bytes = writes.reduce((sum, { tuple }) => sum + bytesOf(tuple), 0);
    this.checkRoom(removes(op), writes.length, bytes);
    if (bytes > 0) this.releases.push(this.budget.reserve(bytes, 0));
    const own = op === 'write' ? [] : await this.ownMatches(request);
    const keep = (result: Result): Result => {
      this.checkOpen();
      for (const write of writes) this.writes.add(write);
      return result;
    };
    if (op === 'write') return keep({ count: writes.length });
    const [first] = own;
    if (first !== undefined && (op === 'read' || op === 'take' || op === 'update')) {
      if (op !== 'read') this.writes.delete(first);
      return keep({ tuple: first.tuple });
    }
    const { result, loan } = await askHome(first === undefined ? request : { ...request, waitMs: 0 });
    if (this.signal.aborted) loan?.release();
    else if (loan !== undefined && loan.lent.size > 0) this.loans.push(loan);
    this.checkOpen();
    if (op === 'delete') for (const write of own) this.writes.delete(write);
    if (result.count !== undefined) return keep({ count: result.count + own.length });
    if (result.tuples === undefined) return result.tuple ? keep(result) : result;
    const tuples = [...result.tuples, ...own.map(({ tuple }) => tuple)];
    return result.truncated || tuples.length > limit
      ? { tuples: tuples.slice(0, limit), truncated: true }
      : { tuples };
  }

  private checkRoom(takes: boolean, writes: number, bytes: number): void {
    const isOver = this.written + writes > LIMITS.changes || this.writtenBytes + bytes > LIMITS.requestBytes;
    if (isOver || (takes && this.loans.length >= LIMITS.changes)) {
      const limits = `${LIMITS.changes} takes, and ${LIMITS.changes} writes of ${LIMITS.requestBytes} bytes in all`;
      throw full(`a transaction holds at most ${limits}`);
    }
    this.written += writes;
    this.writtenBytes += bytes;
  }

  private async ownMatches({ matches }: Request): Promise<Write[]> {
    const found: Write[] = [];
    let sinceMs = this.clock.now();
    for (const write of this.writes) {
      if (matches(write.tuple)) found.push(write);
      if (this.clock.now() - sinceMs < sliceMs(this.clock)) continue;
      await new Promise<void>((resolve) => this.clock.defer(resolve));
      sinceMs = this.clock.now();
    }
    return found;
  }
}
