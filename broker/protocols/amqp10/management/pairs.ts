import { Deque } from '../../../../runtime/index.ts';
import {
  Code,
  encodeValues,
  Property,
  type Sections,
  type Value,
  values,
} from '../../../codec/amqp10/index.ts';
import type { Sink, Subscription } from '../../../federation/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../model/index.ts';
import { AmqpError } from '../errors.ts';
import type { Target } from '../publisher-link.ts';
import type { SessionHost } from '../session-host.ts';
import { answer } from './requests.ts';
import type { Response } from './response.ts';

const { composite, described, map, string } = values;

/** A session's requests are refused while this much of its replies waits for the client's credit. */
const MAX_WAITING_BYTES = 1024 * 1024;
const NO_SECTIONS = Buffer.alloc(0);

const ignore = (): void => {};
/** A reply is sent once, whatever outcome the client gives it. */
const NO_OUTCOMES = { ack: ignore, reject: ignore, requeue: ignore, release: ignore, giveBack: ignore };

/** Holds replies until the client gives credit. The link that receives them consumes from this as from a queue. */
class ReplyQueue implements Subscription {
  private readonly waiting = new Deque<Message>();

  constructor(
    private readonly sink: Sink,
    private readonly count: (bytes: number) => void,
    private readonly onCancel: () => void,
  ) {}

  add(message: Message): void {
    this.count(message.size);
    this.waiting.push(message);
    this.wake();
  }

  wake(): void {
    for (let message = this.waiting.at(0); message && this.sink.credit() > 0; message = this.waiting.at(0)) {
      this.waiting.shift();
      this.count(-message.size);
      this.sink.deliver({ message, redelivered: false, returns: 0, ...NO_OUTCOMES });
    }
  }

  async drain(): Promise<void> {
    this.wake();
  }

  async cancel(): Promise<void> {
    for (const message of this.waiting.drain()) this.count(-message.size);
    this.onCancel();
  }
}

/** A session's links to `/management`. They come in pairs of one name: one carries requests, and the other replies. */
export class ManagementPairs {
  private readonly replies = new Map<string, ReplyQueue>();
  private waitingBytes = 0;

  constructor(private readonly connection: SessionHost) {}

  source(name: string, sink: Sink): Subscription {
    if (this.replies.has(name))
      throw new AmqpError('amqp:illegal-state', `the link '${name}' is attached already`);
    const count = (bytes: number): void => void (this.waitingBytes += bytes);
    const replies = new ReplyQueue(sink, count, () => this.replies.delete(name));
    this.replies.set(name, replies);
    return replies;
  }

  target(name: string): Target {
    return {
      isQueue: false,
      ignoresAlarm: true,
      publish: (request, receipt) => {
        if (!this.replies.has(name)) {
          const description = `a request needs a receiver on /management named '${name}'`;
          throw new AmqpError('amqp:precondition-failed', description);
        }
        if (this.waitingBytes > MAX_WAITING_BYTES) {
          throw new AmqpError('amqp:resource-limit-exceeded', 'too many replies are waiting for credit');
        }
        this.connection.hold(this.serve(name, request).then(() => receipt.settled(true)));
        return 'routed';
      },
    };
  }

  private async serve(name: string, request: Sections): Promise<void> {
    const response = await answer(this.connection.client, request);
    this.replies.get(name)?.add(replyTo(request, response));
  }
}

function replyTo(request: Sections, { status, body }: Response): Message {
  const properties = Array.from<Value | undefined>({ length: Property.correlationId + 1 });
  properties[Property.subject] = string(String(status));
  properties[Property.correlationId] = request.properties[Property.messageId];
  const bare = encodeValues(
    composite(Code.properties, properties),
    described(Code.applicationProperties, map([[string('http:response'), string('1.1')]])),
    described(Code.amqpValue, body),
  );
  return new Message(MessageFormat.amqp10, '', '', false, 0, NO_TTL, NO_SECTIONS, bare);
}
