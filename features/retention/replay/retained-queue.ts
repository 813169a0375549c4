import { messageOf, Slices, schema, type Timer } from '../../../runtime/index.ts';
import {
  type ExtensionCaller,
  type ExchangeRecord,
  type ExtendedQueue,
  type Extension,
  type ExtensionCall,
  type QueueRecord,
  walk,
} from '../../../broker/federation/index.ts';
import { IdSet, type ReadonlyIdSet } from '../../../broker/model/index.ts';
import { argumentsOf, type CoreParts } from '../../../broker/core/index.ts';
import { STORED } from '../retained-queues.ts';
import { type Answer, answerCodec, type Request, requestCodec } from './protocol.ts';
import { ReplayCursor } from './replay-cursor.ts';
import { exchangeNameOf, MAX_RETAINED, type Retention, retentionIn } from '../settings.ts';
import { RetainedIndex } from './retained-index.ts';
import { ReplayFilter } from './replay-filter.ts';

/** How long stale messages are kept for a replay whose broker is away, or that an earlier home may have served. */
const GRACE_MS = 5000;
/** How many messages are indexed before other queues have their turn. */
const SLICE = 1024;
const RETRY_MS = 100;

const progress = (seen: ReadonlyIdSet = new IdSet()): Answer => ({
  type: 'progress',
  seen,
  messages: [],
  more: false,
});

/** The extension at a retained queue's home. It settles messages that are no longer retained, and serves replays. */
export class RetainedQueueHome implements Extension {
  private readonly index = new RetainedIndex();
  private readonly unindexed = new IdSet();
  private readonly cursors = new Map<number, ReplayCursor>();
  private readonly graceEndsMs: number;
  private wakeUp: { readonly atMs: number; readonly timer: Timer } | undefined;
  /** The arrivals since the last slice. The next slice grows by as many, or a fast publisher could outrun the index. */
  private arrivals = 0;
  private scheduled = false;
  private loading = false;
  private stopped = false;

  constructor(
    private readonly core: Pick<CoreParts, 'runtime' | 'exchangeTypes'>,
    private readonly exchange: () => ExchangeRecord | undefined,
    private readonly record: QueueRecord,
    private readonly queue: ExtendedQueue,
  ) {
    this.graceEndsMs = record.placement.epoch > 1 ? queue.now() + GRACE_MS : -Infinity;
  }

  start(opened: () => void): void {
    opened();
  }

  admit(ids: ReadonlyIdSet): ReadonlyIdSet {
    return ids;
  }

  enter(ids: ReadonlyIdSet): void {
    this.unindexed.addAll(ids.without(this.index.ids));
    this.arrivals++;
    this.update();
  }

  leave(ids: ReadonlyIdSet): void {
    this.unindexed.removeAll(ids);
    this.index.remove(ids);
    if (this.cursors.size > 0) this.update();
  }

  onCall(call: ExtensionCall): void {
    if (call.body.equals(STORED)) return this.queue.whenStored(() => call.answer(STORED));
    const request = schema.decode(requestCodec, call.body);
    if (request.type === 'join' || request.type === 'leave') this.closeCursor(request.replay);
    if (request.type === 'join') {
      const cursor = new ReplayCursor(this.queue, call.caller, request.destination);
      cursor.seen = request.seen?.clone();
      this.cursors.set(request.replay, cursor);
    }
    const cursor = this.cursors.get(request.replay);
    if (cursor?.caller !== call.caller) return this.answer(call, { type: 'unknown' });
    cursor.seen?.addAll(cursor.sent);
    cursor.open = { request, call };
    this.update();
  }

  left(caller: ExtensionCaller): void {
    for (const [replay, cursor] of this.cursors) {
      if (cursor.caller !== caller) continue;
      cursor.open = undefined;
      cursor.absence = this.queue.after(GRACE_MS, () => this.closeCursor(replay));
    }
  }

  update(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.queue.nextTurn(() => this.work());
  }

  stop(): void {
    this.stopped = true;
    this.wakeUp?.timer.cancel();
    for (const replay of this.cursors.keys()) this.closeCursor(replay);
  }

  private closeCursor(replay: number): void {
    const cursor = this.cursors.get(replay);
    if (cursor === undefined) return;
    cursor.absence?.cancel();
    cursor.round = [];
    this.cursors.delete(replay);
    this.update();
  }

  private answer(call: ExtensionCall, answer: Answer): void {
    if (!this.stopped) call.answer(schema.encode(answerCodec, answer));
  }

  private work(): void {
    this.scheduled = false;
    if (this.stopped) return;
    const nowMs = this.queue.now();
    const exchange = this.exchange()?.definition;
    const retention = exchange && retentionIn(argumentsOf(exchange));
    // Either the exchange's catalog entry is about to arrive, or this queue is about to be deleted.
    if (exchange === undefined || retention === undefined) return this.wakeAt(nowMs + RETRY_MS);
    const isComplete = this.indexNew(retention);
    // Trimming waits for a complete index. Before that, messages that newer ones supersede would push others out.
    if (isComplete) this.index.trim(retention, nowMs);
    if (isComplete && this.cursors.size > 0) this.serve(exchange.kind);
    this.settleStale(nowMs);
    if (isComplete) this.wakeAt(this.index.oldestMs + retention.maxAgeMs);
  }

  /** Indexes a slice of the new messages, and returns whether every message that the home knows of is indexed. */
  private indexNew(retention: Retention): boolean {
    if (this.loading) return false;
    const { copy } = this.queue;
    let left = Slices.of(this.core.runtime.clock).size(SLICE) + this.arrivals;
    this.arrivals = 0;
    const outcome = walk(
      copy,
      this.unindexed,
      (source, counter, { routingKey: key, body }) => {
        const { epoch, sequence, ageMs } = copy.stamped(source, counter);
        const bornMs = this.queue.now() - ageMs;
        this.index.add({ source, counter, epoch, sequence, bornMs, key, bytes: body.length }, retention);
        return --left > 0;
      },
      () => {
        this.loading = false;
        this.work();
      },
    );
    this.loading = outcome === 'loading';
    if (outcome === 'stopped') this.update();
    if (outcome !== 'finished') return false;
    if (this.queue.expected().size === 0) return true;
    this.wakeAt(this.queue.now() + RETRY_MS);
    return false;
  }

  /** Answers the open calls. Replays to one destination go one at a time, and the turn to pause goes to one group. */
  private serve(kind: string): void {
    const cursors = Array.from(this.cursors.values());
    const isTurnFree = !cursors.some((cursor) => cursor.hasTurn);
    const busy = new Set(cursors.filter(({ seen }) => seen !== undefined).map((each) => each.destination));
    for (const cursor of cursors) {
      if (cursor.open === undefined) continue;
      const { request, call } = cursor.open;
      if (request.type === 'turn' ? !isTurnFree : !cursor.seen && busy.has(cursor.destination)) continue;
      busy.add(cursor.destination);
      cursor.open = undefined;
      this.perform(cursor, request, kind).then(
        (answer) => this.answer(call, answer),
        (error: unknown) => this.core.runtime.log.error({ cause: messageOf(error) }, 'a replay failed'),
      );
    }
  }

  private async perform(cursor: ReplayCursor, request: Request, kind: string): Promise<Answer> {
    if (cursor.isOverrun) return { type: 'overrun' };
    if (cursor.seen === undefined) {
      cursor.seen = this.queue.copy.settled.clone();
      cursor.seen.addAll(this.index.stale);
      return progress(cursor.seen.clone());
    }
    cursor.hasTurn ||= request.type === 'turn';
    if (request.type !== 'read') return progress();
    if (cursor.round.length === 0) cursor.round = this.index.unseen(cursor.seen).reverse();
    const { clock, log } = this.core.runtime;
    const filter = new ReplayFilter(
      clock,
      this.core.exchangeTypes.get(kind),
      request.wanted,
      request.covered,
    );
    const batch = await cursor.nextBatch(filter);
    if (filter.doubt !== undefined) {
      const { vhost, name } = this.record.definition;
      const fields = { vhost, exchange: exchangeNameOf(name), destination: cursor.destination };
      log.warn({ ...fields, cause: filter.doubt }, 'a replay left out a message that its topic may match');
    }
    return batch;
  }

  /** Settles the stale messages that every replay has seen. A replay that holds back too many is marked as overrun. */
  private settleStale(nowMs: number): void {
    const { stale } = this.index;
    if (stale.size === 0) return;
    const isTooMuch = stale.size > MAX_RETAINED;
    if (nowMs < this.graceEndsMs && !isTooMuch) return this.wakeAt(this.graceEndsMs);
    let unwanted = stale.clone();
    for (const cursor of this.cursors.values()) {
      if (cursor.seen === undefined || cursor.isOverrun) continue;
      cursor.isOverrun = isTooMuch && stale.without(cursor.seen).size > MAX_RETAINED;
      if (!cursor.isOverrun) unwanted = unwanted.intersect(cursor.seen);
    }
    this.queue.settle(unwanted);
  }

  private wakeAt(atMs: number): void {
    if (atMs >= (this.wakeUp?.atMs ?? Infinity)) return;
    this.wakeUp?.timer.cancel();
    const timer = this.queue.after(Math.max(Math.ceil(atMs - this.queue.now()), 1), () => {
      this.wakeUp = undefined;
      this.update();
    });
    this.wakeUp = { atMs, timer };
  }
}
