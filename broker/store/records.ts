/**
 * The records inside frames. Each frame can be understood alone, so damage to one costs only what it held.
 * All of this is format 1, as are the codecs that it borrows. See docs/storage.md.
 */
import { DecodeError, Reader, schema, Writer } from '../../runtime/index.ts';
import { idSetCodec, type Message, messageCodec, placementCodec } from '../model/index.ts';
import type { Stamped } from './api.ts';
import type { FileIdentity } from './files.ts';
import { type Frame, FrameWriter } from './frames.ts';

const TIME = 1;
const BODY = 2;
const STREAM = 3;
const ADD = 4;
const CHANGE = 5;
const END = 6;

const { bytes, list, text, uint } = schema;

const changeCodec = schema.union({
  create: { key: text },
  destroy: { key: text },
  hold: { key: text, placement: placementCodec },
  settle: { key: text, ids: idSetCodec },
  drop: { key: text, ids: idSetCodec },
  forget: { key: text, source: uint },
  amend: { key: text, source: uint, counter: uint, epoch: uint, sequence: uint, returns: uint },
  put: { key: text, value: bytes },
  delete: { key: text },
  // Only in checkpoints.
  held: { key: text, ids: idSetCodec },
  segments: { numbers: list(uint) },
});

export type Change = schema.ValueOf<typeof changeCodec>;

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
  private readonly frames: FrameWriter;
  private readonly streams = new Map<StreamName, number>();
  private readonly scratch = new Writer();
  private timeMs = -1;

  constructor(
    identity: FileIdentity,
    offset: number,
    private readonly frameBegan?: (offset: number) => void,
  ) {
    this.frames = new FrameWriter(identity, offset);
  }

  get offset(): number {
    return this.frames.offset;
  }

  take(): Buffer[] {
    return this.frames.take();
  }

  /** Comes before each record, or each group of them that belongs in one frame. */
  begin(nowMs: number): void {
    if (this.frames.ready()) {
      if (this.streams.size > 0) this.streams.clear();
      this.frameBegan?.(this.frames.frameStart);
    } else if (nowMs === this.timeMs) return;
    this.timeMs = nowMs;
    this.frames.out.byte(TIME);
    this.frames.out.uint(nowMs);
  }

  /** Returns the message's offset in the file. */
  body(message: Message): number {
    this.frames.out.byte(BODY);
    const { offset } = this.frames;
    messageCodec.write(this.frames.out, message);
    return offset;
  }

  add(stream: StreamName, counter: number, stamped: Stamped, outline: Outline, bodyOffset: number): void {
    const { out } = this.frames;
    const streamNumber = this.streams.get(stream) ?? this.declare(stream);
    const distance = this.frames.offset - bodyOffset;
    out.byte(ADD);
    out.uint(streamNumber);
    out.uint(counter);
    out.uint(stamped.epoch);
    out.uint(stamped.sequence);
    out.uint(stamped.ageMs);
    out.uint(stamped.returns);
    out.uint(outline.size);
    out.byte(outline.priority);
    out.uint(outline.ttlMs + 1);
    out.uint(distance);
  }

  change(change: Change): void {
    // Encoded apart, so that a value that can't be encoded leaves no half record in the frame.
    this.scratch.take();
    changeCodec.write(this.scratch, change);
    this.frames.out.byte(CHANGE);
    this.frames.out.raw(this.scratch.take());
  }

  end(): void {
    this.frames.out.byte(END);
  }

  private declare(stream: StreamName): number {
    const { out } = this.frames;
    out.byte(STREAM);
    out.text(stream.key);
    out.uint(stream.source);
    this.streams.set(stream, this.streams.size);
    return this.streams.size - 1;
  }
}

/** Buffers in what it is given are views of the frame. */
export interface RecordVisitor {
  time(nowMs: number): void;
  change(change: Change, encodedBytes: number): void;
  end(): void;
  body?(message: Message): void;
  add?(record: AddRecord): void;
}

function readAdd(input: Reader, streams: readonly StreamName[], offset: number): AddRecord {
  const stream = streams[input.uint()];
  if (stream === undefined) throw new DecodeError('a record names a stream that its frame lacks');
  return {
    stream,
    counter: input.uint(),
    epoch: input.uint(),
    sequence: input.uint(),
    ageMs: input.uint(),
    returns: input.uint(),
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
      const message = messageCodec.read(input);
      visitor.body?.(message);
    } else if (tag === ADD) {
      const record = readAdd(input, streams, frame.recordsStart + start);
      visitor.add?.(record);
    } else if (tag === STREAM) streams.push({ key: input.text(), source: input.uint() });
    else if (tag === TIME) visitor.time(input.uint());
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
