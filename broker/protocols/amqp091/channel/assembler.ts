import { decodeName, repeatedView, view } from '../../../../runtime/index.ts';
import { PropertyScan, type WireReader } from '../../../codec/amqp091/index.ts';
import { withProperties } from '../../../codec/convert/index.ts';
import type { StagedBody } from '../../../core/index.ts';
import { MAX_BODY_BYTES, Message, MessageFormat, NO_TTL } from '../../../model/index.ts';
import { failedPrecondition, ProtocolError } from '../errors.ts';
import type { FrameReader } from '../frame-reader.ts';
import { MAX_EXPIRATION_MS, MAX_UNFINISHED_BYTES } from '../limits.ts';
import { BASIC_CLASS, expectEnd, Method } from '../methods.ts';
import type { ChannelHost } from './host.ts';

const NOTHING = Buffer.alloc(0);
/** A body this long mostly gets its own buffer. Its properties are then copied, so that they keep no chunk alive. */
const LONG_BODY_BYTES = 32 * 1024;
const MANDATORY = 1;
const IMMEDIATE = 2;

/** A complete message whose body came in several frames. The body is in staging: in memory, or in the spool on disk. */
export class StagedMessage {
  constructor(
    private readonly head: Message,
    readonly body: StagedBody,
  ) {}

  get size(): number {
    return this.head.size + this.body.length;
  }

  /** The message with its body, or undefined while the body is in the spool. */
  get whole(): Message | undefined {
    const { bytes } = this.body;
    return bytes && withProperties(this.head, this.head.properties, bytes);
  }
}

/** Puts a channel's `basic.publish`, content header and body frames together as a message. */
export class Assembler {
  /** `mandatory` and `bodyBytes` describe the latest publish. */
  mandatory = false;
  bodyBytes = 0;

  private expected: 'method' | 'content header' | 'content body' = 'method';
  private exchange = '';
  private routingKey = '';
  private readonly scan = new PropertyScan();
  private ttlMs = NO_TTL;
  private properties: Buffer = NOTHING;
  /** The parts so far of a body that comes in several frames. */
  private staged: StagedBody | undefined = undefined;

  constructor(private readonly host: ChannelHost) {}

  expect(frame: Assembler['expected']): void {
    if (this.expected === frame) return;
    throw new ProtocolError('UNEXPECTED_FRAME', `expected ${this.expected}, got ${frame} instead`);
  }

  publish(args: WireReader): void {
    args.skip(2);
    this.exchange = readName(args);
    this.routingKey = readName(args);
    const flags = args.u8();
    expectEnd(args);
    if (flags & IMMEDIATE) throw new ProtocolError('NOT_IMPLEMENTED', 'immediate=true');
    this.mandatory = (flags & MANDATORY) !== 0;
    this.expected = 'content header';
  }

  /** Takes a content header. Returns the message if it has no body, and so is complete. */
  header(input: WireReader): Message | undefined {
    this.expect('content header');
    const classId = input.u16();
    if (classId !== BASIC_CLASS) {
      throw new ProtocolError(
        'UNEXPECTED_FRAME',
        `expected content header for class ${BASIC_CLASS}, got one for class ${classId} instead`,
      );
    }
    input.skip(2);
    this.bodyBytes = input.u64();
    const start = input.offset;
    this.scan.read(input);
    this.checkHeader();
    this.properties = repeatedView(input.buffer, start, input.end);
    if (this.bodyBytes >= LONG_BODY_BYTES) this.properties = Buffer.from(this.properties);
    this.expected = 'content body';
    return this.bodyBytes === 0 ? this.finish(NOTHING) : undefined;
  }

  /** Takes a body frame, and returns the message if that was its last one. */
  body(frame: FrameReader): Message | StagedMessage | undefined {
    this.expect('content body');
    if ((this.staged?.length ?? 0) + frame.size > this.bodyBytes) {
      throw new ProtocolError(
        'FRAME_ERROR',
        `a body is longer than the ${this.bodyBytes} bytes that its header announced`,
      );
    }
    if (frame.size === this.bodyBytes) {
      const { buffer, offset, end } = frame.payload();
      return this.finish(view(buffer, offset, end));
    }
    if (frame.size === 0) return undefined;
    const staged = (this.staged ??= this.stage());
    const writing = staged.append(frame);
    if (writing !== undefined) this.host.connection.pauseMethod(writing, Method.basicPublish);
    if (staged.length < this.bodyBytes) return undefined;
    this.takeStaged();
    return new StagedMessage(this.finish(NOTHING), staged);
  }

  /** Drops the message that is being assembled. */
  reset(): void {
    this.takeStaged()?.release();
    this.properties = NOTHING;
    this.expected = 'method';
  }

  private checkHeader(): void {
    const { userId, expiration } = this.scan;
    if (this.bodyBytes > MAX_BODY_BYTES) {
      throw failedPrecondition(
        `message size ${this.bodyBytes} is larger than configured max size ${MAX_BODY_BYTES}`,
      );
    }
    const { client } = this.host;
    if (userId !== undefined && userId !== client.user.name && !client.impersonates) {
      throw failedPrecondition(
        `user_id property set to '${userId}' but authenticated user was '${client.user.name}'`,
      );
    }
    this.ttlMs = expiration === undefined ? NO_TTL : parseExpiration(expiration);
  }

  private stage(): StagedBody {
    if (this.host.unfinishedBytes + this.bodyBytes > MAX_UNFINISHED_BYTES) {
      throw new ProtocolError(
        'RESOURCE_ERROR',
        `the unfinished messages of this connection exceed the limit of ${MAX_UNFINISHED_BYTES} bytes`,
      );
    }
    this.host.unfinishedBytes += this.bodyBytes;
    return this.host.account.begin(this.bodyBytes, this.bodyBytes);
  }

  private takeStaged(): StagedBody | undefined {
    const { staged } = this;
    if (staged !== undefined) this.host.unfinishedBytes -= this.bodyBytes;
    this.staged = undefined;
    return staged;
  }

  private finish(body: Buffer): Message {
    const message = new Message(
      MessageFormat.amqp091,
      this.exchange,
      this.routingKey,
      this.scan.persistent,
      this.scan.priority,
      this.ttlMs,
      this.properties,
      body,
    );
    this.reset();
    return message;
  }
}

function readName(input: WireReader): string {
  return decodeName(input.buffer, input.skip(input.u8()), input.offset);
}

function parseExpiration(text: string): number {
  const ttlMs = /^[+-]?\d+$/.test(text) ? Number(text) : Number.NaN;
  if (ttlMs >= 0 && ttlMs <= MAX_EXPIRATION_MS) return Math.abs(ttlMs);
  throw failedPrecondition(
    `invalid expiration '${text}': it must be whole milliseconds from 0 to ${MAX_EXPIRATION_MS}`,
  );
}
