/**
 * Writes and reads the records inside frames. Each frame names its own copies and time, so damage to one costs only
 * what it held. All of this is format 1, as are the codecs that it imports. See docs/internals/storage.md.
 */
import { DecodeError, Reader, schema, Writer } from '../../../runtime/index.ts';
import {
  growingCodec,
  idSetCodec,
  Message,
  MessageFormat,
  placementCodec,
  readCounter,
  readGrowing,
} from '../../model/index.ts';
import type { Stamped } from '../api.ts';
import type { BlockPool } from './blocks.ts';
import type { FileIdentity } from './files.ts';
import { type Batch, type Frame, LogFrameWriter } from './frames.ts';

const TIME = 1;
const BODY = 2;
const STREAM = 3;
const ADD = 4;
const CHANGE = 5;
const END = 6;

/** More than all the tags and numbers of a time, a body, a stream and an add record together. */
const NUMBERS_BYTES = 176;
const AMQP10 = 1;
const PERSISTENT = 2;

const { bytes, list, text, uint } = schema;

const changeCodec = schema.union({
  create: { key: text },
  destroy: { key: text },
  hold: { key: text, placement: placementCodec },
  settle: { key: text, ids: idSetCodec },
  drop: { key: text, ids: idSetCodec },
  forget: { key: text, source: uint },
  amend: {
    key: text,
    source: uint,
    counter: uint,
    epoch: uint,
    sequence: growingCodec,
    returns: growingCodec,
  },
  put: { key: text, value: bytes },
  delete: { key: text },
  // Only in checkpoints.
  held: { key: text, ids: idSetCodec },
  segments: { numbers: list(uint) },
});

export type Change = schema.ValueOf<typeof changeCodec>;

/** Whether losing this change loses data. Losing any other kind only brings messages back or lowers their counts. */
export function isVital({ type }: Change): boolean {
  return type === 'put' || type === 'delete' || type === 'hold' || type === 'destroy';
}

/** The messages of one source in one copy. */
export interface StreamName {
  readonly key: string;
  readonly source: number;
}

/** What the index keeps of a message. */
export type Outline = Pick<Message, 'size' | 'priority' | 'ttlMs'>;

export interface AddRecord extends Stamped, Outline {
  readonly stream: StreamName;
  readonly counter: number;
  /** Where the message is, in the same file. */
  readonly bodyOffset: number;
}

export class RecordWriter {
  private readonly frames: LogFrameWriter;
  private readonly streams = new Map<StreamName, number>();
  private readonly scratch = new Writer();
  private timeMs = -1;

  constructor(
    identity: FileIdentity,
    offset: number,
    pool: BlockPool,
    private readonly frameBegan?: (offset: number) => void,
  ) {
    this.frames = new LogFrameWriter(identity, offset, pool);
  }

  get offset(): number {
    return this.frames.offset;
  }

  take(): Batch {
    return this.frames.take();
  }

  peek(): Buffer[] {
    return this.frames.peek();
  }

  /** Notes the time, and makes room for records with this many bytes besides their numbers. */
  time(nowMs: number, roomBytes = 0): void {
    if (this.frames.ready(NUMBERS_BYTES + roomBytes)) {
      if (this.streams.size > 0) this.streams.clear();
      this.frameBegan?.(this.frames.frameStart);
    } else if (nowMs === this.timeMs) return;
    this.timeMs = nowMs;
    this.frames.byte(TIME);
    this.frames.uint(nowMs);
  }

  /** Returns the message's offset in the file. */
  body(nowMs: number, message: Message): number {
    const { frames } = this;
    const { exchange, routingKey } = message;
    // The second share of numbers lets the add record that follows fit in the same block.
    this.time(nowMs, (exchange.length + routingKey.length) * 3 + message.size + NUMBERS_BYTES);
    frames.byte(BODY);
    const { offset } = frames;
    frames.byte(
      (message.format === MessageFormat.amqp10 ? AMQP10 : 0) | (message.persistent ? PERSISTENT : 0),
    );
    frames.text(exchange);
    frames.text(routingKey);
    frames.byte(message.priority);
    frames.uint(message.ttlMs + 1);
    frames.uint(message.properties.length);
    frames.raw(message.properties);
    frames.uint(message.body.length);
    frames.raw(message.body);
    return offset;
  }

  add(
    nowMs: number,
    stream: StreamName,
    counter: number,
    stamped: Stamped,
    outline: Outline,
    bodyOffset: number,
  ): void {
    const { frames } = this;
    this.time(nowMs, stream.key.length * 3);
    const streamNumber = this.streams.get(stream) ?? this.declare(stream);
    const distance = frames.offset - bodyOffset;
    frames.byte(ADD);
    frames.uint(streamNumber);
    frames.uint(counter);
    frames.uint(stamped.epoch);
    frames.uint(stamped.sequence);
    frames.uint(stamped.ageMs);
    frames.uint(stamped.returns);
    frames.uint(outline.size);
    frames.byte(outline.priority);
    frames.uint(outline.ttlMs + 1);
    frames.uint(distance);
  }

  change(nowMs: number, change: Change): void {
    // A value that couldn't be encoded may have left its first part.
    if (this.scratch.length > 0) this.scratch.take();
    changeCodec.write(this.scratch, change);
    const encoded = this.scratch.take();
    this.time(nowMs, encoded.length);
    this.frames.byte(CHANGE);
    this.frames.raw(encoded);
  }

  end(nowMs: number): void {
    this.time(nowMs);
    this.frames.byte(END);
  }

  private declare(stream: StreamName): number {
    this.frames.byte(STREAM);
    this.frames.text(stream.key);
    this.frames.uint(stream.source);
    this.streams.set(stream, this.streams.size);
    return this.streams.size - 1;
  }
}

/** Reads what follows the tag of a body record. The message's buffers are views of the input. */
export function readMessage(input: Reader): Message {
  const flags = input.byte();
  const format = flags & AMQP10 ? MessageFormat.amqp10 : MessageFormat.amqp091;
  const [exchange, routingKey] = [input.text(), input.text()];
  const [priority, ttlMs] = [input.byte(), input.uint() - 1];
  const persistent = (flags & PERSISTENT) !== 0;
  const [properties, body] = [input.bytes(), input.bytes()];
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, body);
}

function skipBytes(input: Reader): number {
  const length = input.uint();
  if (length > input.remaining) throw new DecodeError('a message is longer than its frame');
  input.offset += length;
  return length;
}

/** Skips to a message's properties without allocating. */
function skipToProperties(input: Reader): void {
  input.byte();
  skipBytes(input);
  skipBytes(input);
  input.byte();
  input.uint();
}

/** The length of the body of the message at this offset in the file. */
export function bodyBytesAt(frame: Frame, offset: number): number {
  const input = new Reader(frame.records, offset - frame.recordsStart);
  skipToProperties(input);
  skipBytes(input);
  return input.uint();
}

/** Receives the records of a frame. The buffers in them are views of the frame. */
export interface RecordVisitor {
  time(nowMs: number): void;
  change(change: Change, encodedBytes: number): void;
  end(): void;
  body?(size: number): void;
  add?(record: AddRecord): void;
}

function readAdd(input: Reader, streams: readonly StreamName[], offset: number): AddRecord {
  const stream = streams[input.uint()];
  if (stream === undefined) throw new DecodeError('a record names a stream that its frame lacks');
  return {
    stream,
    counter: readCounter(input),
    epoch: input.uint(),
    sequence: readGrowing(input),
    ageMs: readGrowing(input),
    returns: readGrowing(input),
    size: input.uint(),
    priority: input.byte(),
    ttlMs: input.uint() - 1,
    bodyOffset: offset - input.uint(),
  };
}

function visitAll(frame: Frame, visitor: RecordVisitor): void {
  const input = new Reader(frame.records);
  const streams: StreamName[] = [];
  while (input.remaining > 0) {
    const start = input.offset;
    const tag = input.byte();
    if (tag === BODY) {
      skipToProperties(input);
      const size = skipBytes(input) + skipBytes(input);
      visitor.body?.(size);
    } else if (tag === ADD) {
      const record = readAdd(input, streams, frame.recordsStart + start);
      visitor.add?.(record);
    } else if (tag === STREAM) streams.push({ key: input.text(), source: input.uint() });
    else if (tag === TIME) visitor.time(readGrowing(input));
    else if (tag === CHANGE) visitor.change(changeCodec.read(input), input.offset - start);
    else if (tag === END) visitor.end();
    else throw new DecodeError(`record ${tag} is unknown`);
  }
}

/** Returns false if it had to stop at bytes that aren't a record. */
export function readRecords(frame: Frame, visitor: RecordVisitor): boolean {
  try {
    visitAll(frame, visitor);
    return true;
  } catch (error) {
    if (error instanceof DecodeError) return false;
    throw error;
  }
}
