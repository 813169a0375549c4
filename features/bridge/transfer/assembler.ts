/**
 * Assembles incoming messages for the remote sources of both protocols.
 *
 * Both sources use a slow start: they take one message at first, and more as messages are settled. When a connection
 * breaks, the remote broker counts a failed delivery for each message that it had sent, and a quorum queue drops a
 * message after 20. A connection is thus never sent many more messages than it has forwarded.
 */
import type { Socket } from 'node:net';
import { messageOf } from '../../../runtime/index.ts';
import { headersOf, withHeaders } from '../../../broker/codec/convert/index.ts';
import { integerOf } from '../../../broker/core/index.ts';
import { MAX_BODY_BYTES, Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { encodeProperties, type Field } from '../../../broker/codec/amqp091/index.ts';
import type { Peer, Receive } from './ends.ts';

export const OFFSET_HEADER = 'x-stream-offset';
/** The limit on properties, or on the sections before a 1.0 bare message. With the largest body, they fit a frame. */
export const MAX_PROPERTY_BYTES = 1024 * 1024;
export const NO_BODY = Buffer.alloc(0);
const PART_BYTES = 8 * 1024 * 1024;
const TOO_LARGE = `it is over the limit of ${MAX_BODY_BYTES} bytes`;

/** Makes a placeholder for a message that can't be read. Its raw properties, if given, are kept in a header. */
export function rawMessage(exchange: string, routingKey: string, unreadable?: Buffer): Message {
  const headers =
    unreadable && new Map<string, Field>([['x-oigy-properties', { type: 'x', value: unreadable }]]);
  const properties = encodeProperties({ headers, deliveryMode: 2 });
  return new Message(MessageFormat.amqp091, exchange, routingKey, true, 0, NO_TTL, properties, NO_BODY);
}

function withBody(head: Message, body: Buffer): Message {
  const { format, exchange, routingKey, persistent, priority, ttlMs, properties } = head;
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, body);
}

/**
 * Joins the frames of each incoming message and passes it on. A message that is too large to store is passed on in
 * parts as it arrives, so its size doesn't matter. The socket is paused while too many bytes are unsettled.
 */
export class MessageAssembler {
  private head: Message | undefined;
  private defect: string | undefined;
  private pieces: Buffer[] = [];
  private bytes = 0;
  private parts = 0;
  private unsettledBytes = 0;

  constructor(
    private readonly socket: Socket,
    private readonly windowBytes: number,
    private readonly peer: Peer,
    private readonly mayBeStream: boolean,
    private readonly take: Receive,
  ) {}

  get hasPartial(): boolean {
    return this.head !== undefined;
  }

  /** Starts a message: the bytes that follow become the body of `head`. An unfinished message is discarded. */
  begin(head: Message | undefined, defect?: string): void {
    this.head = head;
    this.defect = defect;
    this.pieces = [];
    this.bytes = this.parts = 0;
  }

  add(piece: Buffer): void {
    if (piece.length === 0) return;
    if (this.bytes >= (this.parts > 0 ? PART_BYTES : MAX_BODY_BYTES + MAX_PROPERTY_BYTES))
      this.addPart(this.join());
    this.pieces.push(piece);
    this.bytes += piece.length;
  }

  /** Passes these bytes on at once, as parts of a message that isn't finished yet. */
  addPart(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; at += PART_BYTES) this.emitPart(bytes.subarray(at, at + PART_BYTES));
  }

  /** Ends the message. `read` builds it from all its bytes, and throws if they are malformed. */
  finish(settle: () => void, read = (body: Buffer): Message => withBody(this.head as Message, body)): void {
    const bytes = this.join();
    const message = this.parts === 0 && this.defect === undefined ? this.tryTo(read, bytes) : undefined;
    if (message !== undefined) this.emit(message, undefined, settle);
    else if (this.parts === 0 && bytes.length <= MAX_BODY_BYTES)
      this.emit(withBody(this.head as Message, bytes), this.defect ?? TOO_LARGE, settle);
    else {
      const lastAt = Math.max(0, bytes.length - PART_BYTES);
      this.addPart(bytes.subarray(0, lastAt));
      this.emitPart(bytes.subarray(lastAt), settle);
    }
    this.begin(undefined);
  }

  private tryTo(read: (bytes: Buffer) => Message, bytes: Buffer): Message | undefined {
    try {
      const message = read(bytes);
      return message.body.length <= MAX_BODY_BYTES ? message : undefined;
    } catch (error) {
      this.defect = messageOf(error);
      return undefined;
    }
  }

  private join(): Buffer {
    const { pieces } = this;
    this.pieces = [];
    this.bytes = 0;
    return pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces);
  }

  private emitPart(bytes: Buffer, settle?: () => void): void {
    const numbering = new Map<string, Field>([
      ['x-oigy-part', { type: 'I', value: ++this.parts }],
      ['x-oigy-last-part', { type: 't', value: settle !== undefined }],
    ]);
    const part = withHeaders(withBody(this.head as Message, bytes), numbering);
    this.emit(part, this.defect ?? TOO_LARGE, settle);
  }

  /** Only a whole message, or the last of its parts, has `settle`. */
  private emit(message: Message, defect: string | undefined, settle?: () => void): void {
    const { size } = message;
    const hasOffset = this.mayBeStream && message.properties.includes(OFFSET_HEADER);
    this.unsettledBytes += size;
    if (this.unsettledBytes >= this.windowBytes) this.socket.pause();
    this.take({
      defect,
      hasMore: settle === undefined,
      message,
      peer: this.peer,
      offset: hasOffset ? integerOf(headersOf(message).get(OFFSET_HEADER)) : undefined,
      settle: () => {
        this.unsettledBytes -= size;
        if (this.unsettledBytes < this.windowBytes) this.socket.resume();
        settle?.();
      },
    });
  }
}
