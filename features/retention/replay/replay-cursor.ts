import type { Timer } from '../../../runtime/index.ts';
import type { Asker, ExtendedQueue, Question } from '../../../broker/federation/index.ts';
import { IdSet, Message, NO_TTL } from '../../../broker/model/index.ts';
import type { Answer, Request } from './protocol.ts';
import type { Kept } from './retained-index.ts';
import type { Sieve } from './replay-filter.ts';

/** Of the messages that are looked at for one answer. */
const BATCH_MESSAGES = 1024;
const BATCH_BYTES = 1024 * 1024;

/** One replay, as the keeper's home sees it. */
export class Reader {
  /** What it needn't be sent. Undefined until it has been let in. */
  seen: IdSet | undefined;
  /** What the last answer covered. It counts as seen once the next question shows that the answer arrived. */
  sent = new IdSet();
  open: { readonly request: Request; readonly question: Question } | undefined;
  hasTurn = false;
  isOverrun = false;
  /** Runs while its door is away. */
  absence: Timer | undefined;
  /** What is left of the round, the newest first. */
  round: Kept[] = [];

  constructor(
    private readonly queue: ExtendedQueue,
    readonly asker: Asker,
    readonly destination: string,
  ) {}

  async nextBatch(sieve: Sieve): Promise<Answer> {
    const messages: Message[] = [];
    const seen = new IdSet();
    let bytes = 0;
    for (let next = this.round.at(-1); next !== undefined; next = this.round.at(-1)) {
      if (seen.size > 0 && (seen.size === BATCH_MESSAGES || bytes + next.bytes > BATCH_BYTES)) break;
      this.round.pop();
      seen.add(next.source, next.counter);
      const message = await this.read(next);
      if (message === undefined) continue;
      bytes += message.size;
      let isTaken = sieve.takes(message);
      for (; typeof isTaken !== 'boolean'; isTaken = sieve.takes(message)) await isTaken;
      const aged = isTaken ? this.aged(message, next) : undefined;
      if (aged !== undefined) messages.push(aged);
    }
    this.sent = seen;
    return { type: 'progress', seen, messages, more: this.round.length > 0 };
  }

  private read({ source, counter }: Kept): Promise<Message | undefined> {
    const { copy } = this.queue;
    const isHeld = (): boolean => copy.held.has(source, counter);
    const peek = (): Message | undefined => (isHeld() ? copy.peek(source, counter) : undefined);
    return new Promise((resolve) => {
      const message = peek();
      if (message !== undefined || !isHeld()) resolve(message);
      else copy.load(source, counter, () => resolve(peek()));
    });
  }

  /** With what is left of its own TTL. Undefined if that is nothing. */
  private aged(message: Message, { bornMs }: Kept): Message | undefined {
    if (message.ttlMs === NO_TTL) return message;
    const { format, exchange, routingKey, persistent, priority, properties, body } = message;
    const leftMs = Math.min(Math.floor(message.ttlMs - (this.queue.now() - bornMs)), message.ttlMs);
    if (leftMs <= 0) return undefined;
    return new Message(format, exchange, routingKey, persistent, priority, leftMs, properties, body);
  }
}
