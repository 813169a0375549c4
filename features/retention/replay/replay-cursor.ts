import type { Timer } from '../../../runtime/index.ts';
import type { ExtensionCaller, ExtendedQueue, ExtensionCall } from '../../../broker/federation/index.ts';
import { IdSet, Message, NO_TTL } from '../../../broker/model/index.ts';
import type { Answer, Request } from './protocol.ts';
import type { Retained } from './retained-index.ts';
import type { ReplayFilter } from './replay-filter.ts';

/** The limits on the messages that are examined for one answer. */
const BATCH_MESSAGES = 1024;
const BATCH_BYTES = 1024 * 1024;

/** The position of one replay, as the retained queue's home keeps it. It reads the replay's next batch of messages. */
export class ReplayCursor {
  /** The ids that the replay needn't be sent. Undefined until it has been admitted. */
  seen: IdSet | undefined;
  /** The ids in the last answer. They count as seen once the next call shows that the answer arrived. */
  sent = new IdSet();
  /** The call that waits for its answer. */
  open: { readonly request: Request; readonly call: ExtensionCall } | undefined;
  hasTurn = false;
  isOverrun = false;
  /** Runs while the replaying broker's queue proxy is detached. */
  absence: Timer | undefined;
  /** What is left of the round, the newest first. */
  round: Retained[] = [];

  constructor(
    private readonly queue: ExtendedQueue,
    readonly caller: ExtensionCaller,
    readonly destination: string,
  ) {}

  async nextBatch(filter: ReplayFilter): Promise<Answer> {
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
      let isTaken = filter.takes(message);
      for (; typeof isTaken !== 'boolean'; isTaken = filter.takes(message)) await isTaken;
      const aged = isTaken ? this.aged(message, next) : undefined;
      if (aged !== undefined) messages.push(aged);
    }
    this.sent = seen;
    return { type: 'progress', seen, messages, more: this.round.length > 0 };
  }

  private read({ source, counter }: Retained): Promise<Message | undefined> {
    const { copy } = this.queue;
    const isHeld = (): boolean => copy.held.has(source, counter);
    const peek = (): Message | undefined => (isHeld() ? copy.peek(source, counter) : undefined);
    return new Promise((resolve) => {
      const message = peek();
      if (message !== undefined || !isHeld()) resolve(message);
      else copy.load(source, counter, () => resolve(peek()));
    });
  }

  /** Returns the message with what is left of its own TTL, or undefined if it has expired. */
  private aged(message: Message, { bornMs }: Retained): Message | undefined {
    if (message.ttlMs === NO_TTL) return message;
    const { format, exchange, routingKey, persistent, priority, properties, body } = message;
    const leftMs = Math.min(Math.floor(message.ttlMs - (this.queue.now() - bornMs)), message.ttlMs);
    if (leftMs <= 0) return undefined;
    return new Message(format, exchange, routingKey, persistent, priority, leftMs, properties, body);
  }
}
