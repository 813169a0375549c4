import { DecodeError, type schema } from '../../runtime/index.ts';

/** The protocol in which a message was published, and is stored. The numbers are part of the disk and link formats. */
export const MessageFormat = { amqp091: 0, amqp10: 1 } as const;
export type MessageFormat = (typeof MessageFormat)[keyof typeof MessageFormat];

export const MAX_BODY_BYTES = 16 * 1024 * 1024;
export const NO_TTL = -1;

/**
 * One published message. Every queue that it reaches gets the same object, so its body is stored and sent only once.
 */
export class Message {
  /** Where the store has written this body. Only the store reads or sets it. */
  stored: unknown = undefined;

  constructor(
    readonly format: MessageFormat,
    readonly exchange: string,
    readonly routingKey: string,
    readonly persistent: boolean,
    /** 0 to 255. */
    readonly priority: number,
    /** Whole milliseconds, or `NO_TTL`. */
    readonly ttlMs: number,
    /** Opaque. 0-9-1: the property flags and list, in a queue after any `BCC` keys. 1.0: the sections before the bare message. */
    readonly properties: Buffer,
    /** Opaque. 0-9-1: the body. 1.0: the bare message and the footer. */
    readonly body: Buffer,
  ) {}

  get size(): number {
    return this.properties.length + this.body.length;
  }
}

/** An empty message that replaces a delivery's real one once that has been freed. */
export const NO_MESSAGE = new Message(
  MessageFormat.amqp091,
  '',
  '',
  false,
  0,
  NO_TTL,
  Buffer.alloc(2),
  Buffer.alloc(0),
);

const persistentTwins = new WeakMap<Message, Message>();

/**
 * The persistent form of a message, for a quorum queue. Several such queues get the same object, and so share its body.
 */
export function asPersistent(message: Message): Message {
  if (message.persistent) return message;
  const { format, exchange, routingKey, priority, ttlMs, properties, body } = message;
  const twin =
    persistentTwins.get(message) ??
    new Message(format, exchange, routingKey, true, priority, ttlMs, properties, body);
  persistentTwins.set(message, twin);
  return twin;
}

const AMQP10 = 1;
const PERSISTENT = 2;
const HAS_PRIORITY = 4;
const HAS_TTL = 8;
const ALL_FLAGS = 15;

/** The encoding of a message on links. */
export const messageCodec: schema.Codec<Message> = {
  write(out, message) {
    const hasTtl = message.ttlMs !== NO_TTL;
    out.byte(
      (message.format === MessageFormat.amqp10 ? AMQP10 : 0) |
        (message.persistent ? PERSISTENT : 0) |
        (message.priority > 0 ? HAS_PRIORITY : 0) |
        (hasTtl ? HAS_TTL : 0),
    );
    out.text(message.exchange);
    out.text(message.routingKey);
    if (message.priority > 0) out.byte(message.priority);
    if (hasTtl) out.uint(message.ttlMs);
    out.bytes(message.properties);
    out.bytes(message.body);
  },
  read(input) {
    const flags = input.byte();
    if (flags > ALL_FLAGS) throw new DecodeError(`a message has the unknown flags ${flags}`);
    return new Message(
      flags & AMQP10 ? MessageFormat.amqp10 : MessageFormat.amqp091,
      input.name(),
      input.name(),
      (flags & PERSISTENT) !== 0,
      flags & HAS_PRIORITY ? input.byte() : 0,
      flags & HAS_TTL ? input.uint() : NO_TTL,
      input.repeatedBytes(),
      input.bytes(),
    );
  },
};
