import { messageOf, Slices, schema, type Timer } from '../../../runtime/index.ts';
import {
  type Asker,
  type ExchangeRecord,
  type ExtendedQueue,
  type Extension,
  type Question,
  type QueueRecord,
  walk,
} from '../../../broker/federation/index.ts';
import { IdSet, type ReadonlyIdSet } from '../../../broker/model/index.ts';
import { argumentsOf, type CoreParts } from '../../../broker/core/index.ts';
import { STORED } from '../retained-queues.ts';
import { type Answer, answerCodec, type Request, requestCodec } from './protocol.ts';
import { Reader } from './replay-cursor.ts';
import { exchangeNameOf, MAX_RETAINED, type Retention, retentionIn } from '../settings.ts';
import { Shelf } from './retained-index.ts';
import { Sieve } from './replay-filter.ts';

/** How long stale messages are kept for a replay whose door is away, or that an earlier home may have had. */
const GRACE_MS = 5000;
/** Messages put on the shelf before other queues have their turn. */
const SLICE = 1024;
const RETRY_MS = 100;

const progress = (seen: ReadonlyIdSet = new IdSet()): Answer => ({
  type: 'progress',
  seen,
  messages: [],
  more: false,
});

/** Runs at a keeper's home: settles the messages that aren't retained any more, and serves replays. */
export class RetainedQueueHome implements Extension {
  private readonly shelf = new Shelf();
  private readonly unshelved = new IdSet();
  private readonly readers = new Map<number, Reader>();
  private readonly graceEndsMs: number;
  private alarm: { readonly atMs: number; readonly timer: Timer } | undefined;
  /** Since the last slice, which grows by as many, or a fast publisher could outrun it. */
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
    this.unshelved.addAll(ids.without(this.shelf.ids));
    this.arrivals++;
    this.update();
  }

  leave(ids: ReadonlyIdSet): void {
    this.unshelved.removeAll(ids);
    this.shelf.remove(ids);
    if (this.readers.size > 0) this.update();
  }

  consult(question: Question): void {
    if (question.body.equals(STORED)) return this.queue.whenStored(() => question.answer(STORED));
    const request = schema.decode(requestCodec, question.body);
    if (request.type === 'join' || request.type === 'leave') this.dismiss(request.replay);
    if (request.type === 'join') {
      const reader = new Reader(this.queue, question.asker, request.destination);
      reader.seen = request.seen?.clone();
      this.readers.set(request.replay, reader);
    }
    const reader = this.readers.get(request.replay);
    if (reader?.asker !== question.asker) return this.answer(question, { type: 'unknown' });
    reader.seen?.addAll(reader.sent);
    reader.open = { request, question };
    this.update();
  }

  left(asker: Asker): void {
    for (const [replay, reader] of this.readers) {
      if (reader.asker !== asker) continue;
      reader.open = undefined;
      reader.absence = this.queue.after(GRACE_MS, () => this.dismiss(replay));
    }
  }

  update(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.queue.nextTurn(() => this.work());
  }

  stop(): void {
    this.stopped = true;
    this.alarm?.timer.cancel();
    for (const replay of this.readers.keys()) this.dismiss(replay);
  }

  private dismiss(replay: number): void {
    const reader = this.readers.get(replay);
    if (reader === undefined) return;
    reader.absence?.cancel();
    reader.round = [];
    this.readers.delete(replay);
    this.update();
  }

  private answer(question: Question, answer: Answer): void {
    if (!this.stopped) question.answer(schema.encode(answerCodec, answer));
  }

  private work(): void {
    this.scheduled = false;
    if (this.stopped) return;
    const nowMs = this.queue.now();
    const exchange = this.exchange()?.definition;
    const retention = exchange && retentionIn(argumentsOf(exchange));
    // The exchange is about to arrive, or the keeper to go.
    if (exchange === undefined || retention === undefined) return this.wakeAt(nowMs + RETRY_MS);
    const isComplete = this.shelve(retention);
    // Sooner, the messages that have been superseded by ones still to be shelved would push others out.
    if (isComplete) this.shelf.trim(retention, nowMs);
    if (isComplete && this.readers.size > 0) this.serve(exchange.kind);
    this.settleStale(nowMs);
    if (isComplete) this.wakeAt(this.shelf.oldestMs + retention.maxAgeMs);
  }

  /** Returns whether every message that the home knows of is on the shelf. */
  private shelve(retention: Retention): boolean {
    if (this.loading) return false;
    const { copy } = this.queue;
    let left = Slices.of(this.core.runtime.clock).size(SLICE) + this.arrivals;
    this.arrivals = 0;
    const outcome = walk(
      copy,
      this.unshelved,
      (source, counter, { routingKey: key, body }) => {
        const { epoch, sequence, ageMs } = copy.stamped(source, counter);
        const bornMs = this.queue.now() - ageMs;
        this.shelf.add({ source, counter, epoch, sequence, bornMs, key, bytes: body.length }, retention);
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

  private serve(kind: string): void {
    const readers = Array.from(this.readers.values());
    const isTurnFree = !readers.some((reader) => reader.hasTurn);
    const busy = new Set(readers.filter(({ seen }) => seen !== undefined).map((each) => each.destination));
    for (const reader of readers) {
      if (reader.open === undefined) continue;
      const { request, question } = reader.open;
      if (request.type === 'turn' ? !isTurnFree : !reader.seen && busy.has(reader.destination)) continue;
      busy.add(reader.destination);
      reader.open = undefined;
      this.perform(reader, request, kind).then(
        (answer) => this.answer(question, answer),
        (error: unknown) => this.core.runtime.log.error({ cause: messageOf(error) }, 'a replay failed'),
      );
    }
  }

  private async perform(reader: Reader, request: Request, kind: string): Promise<Answer> {
    if (reader.isOverrun) return { type: 'overrun' };
    if (reader.seen === undefined) {
      reader.seen = this.queue.copy.settled.clone();
      reader.seen.addAll(this.shelf.stale);
      return progress(reader.seen.clone());
    }
    reader.hasTurn ||= request.type === 'turn';
    if (request.type !== 'read') return progress();
    if (reader.round.length === 0) reader.round = this.shelf.unseen(reader.seen).reverse();
    const { clock, log } = this.core.runtime;
    const sieve = new Sieve(clock, this.core.exchangeTypes.get(kind), request.wanted, request.covered);
    const batch = await reader.nextBatch(sieve);
    if (sieve.doubt !== undefined) {
      const { vhost, name } = this.record.definition;
      const fields = { vhost, exchange: exchangeNameOf(name), destination: reader.destination };
      log.warn({ ...fields, cause: sieve.doubt }, 'a replay left out a message that its topic may match');
    }
    return batch;
  }

  private settleStale(nowMs: number): void {
    const { stale } = this.shelf;
    if (stale.size === 0) return;
    const isTooMuch = stale.size > MAX_RETAINED;
    if (nowMs < this.graceEndsMs && !isTooMuch) return this.wakeAt(this.graceEndsMs);
    let unwanted = stale.clone();
    for (const reader of this.readers.values()) {
      if (reader.seen === undefined || reader.isOverrun) continue;
      reader.isOverrun = isTooMuch && stale.without(reader.seen).size > MAX_RETAINED;
      if (!reader.isOverrun) unwanted = unwanted.intersect(reader.seen);
    }
    this.queue.settle(unwanted);
  }

  private wakeAt(atMs: number): void {
    if (atMs >= (this.alarm?.atMs ?? Infinity)) return;
    this.alarm?.timer.cancel();
    const timer = this.queue.after(Math.max(Math.ceil(atMs - this.queue.now()), 1), () => {
      this.alarm = undefined;
      this.update();
    });
    this.alarm = { atMs, timer };
  }
}
