import { DecodeError, type Reader, type schema, type Writer } from '../../../runtime/index.ts';
import { type Message, messageCodec } from '../../model/index.ts';

/** How many messages of one turn can be referred to again. */
const MOST_SHARED = 16_384;

/**
 * A codec that sends a message only once in a turn, however many queues it is for. A repeat is just the message's
 * number within the turn. The receiver gets the same object each time, so it also stores the body only once.
 */
export class SharedBodies implements schema.Codec<Message> {
  private readonly sent = new Map<Message, number>();
  private received: Message[] = [];

  write(out: Writer, message: Message): void {
    const number = this.sent.get(message);
    out.uint(number ?? 0);
    if (number !== undefined) return;
    messageCodec.write(out, message);
    if (this.sent.size < MOST_SHARED) this.sent.set(message, this.sent.size + 1);
  }

  read(input: Reader): Message {
    const number = input.uint();
    const message = number === 0 ? messageCodec.read(input) : this.received[number - 1];
    if (message === undefined) throw new DecodeError(`message ${number} of this turn was never sent`);
    if (number === 0 && this.received.length < MOST_SHARED) this.received.push(message);
    return message;
  }

  endSending(): void {
    this.sent.clear();
  }

  endReceiving(): void {
    this.received = [];
  }
}
