/** Encodes a 1.0 connection's outgoing frames, and writes them to the socket once in each turn of the event loop. */
import type { Duplex } from 'node:stream';
import { type Clock, deferOutput } from '../../../runtime/index.ts';
import { WireWriter } from '../../codec/amqp091/index.ts';
import { Code } from '../../codec/amqp10/index.ts';
import { HEADER_BYTES } from './frame-reader.ts';

/** Deliveries wait while this much is unwritten. */
const FULL_BYTES = 256 * 1024;
/** Only answers to the client can make the output grow this far. The client's frames then aren't read either. */
const OVERFLOW_BYTES = 4 * FULL_BYTES;
/** A longer piece goes to the socket as it is, without a copy. */
const MAX_COPIED_BYTES = 4096;

const UINT = 0x70;
const UINT_BYTES = 5;
const UINT_ZERO = 0x43;
const NULL = 0x40;
const TRUE = 0x41;
const FALSE = 0x42;
const SHORT_BINARY = 0xa0;
const LIST8 = 0xc0;
const LIST32 = 0xd0;
/** The size of a performative's start: its descriptor, and a short list's format code, size and count. */
const PERFORMATIVE_BYTES = 6;
const TRANSFER_FIELD_BYTES = 2 * UINT_BYTES + 6 + 3;
export const TRANSFER_OVERHEAD_BYTES = HEADER_BYTES + PERFORMATIVE_BYTES + TRANSFER_FIELD_BYTES;

export interface Windows {
  readonly nextIncomingId: number;
  readonly incomingWindow: number;
  readonly nextOutgoingId: number;
  readonly outgoingWindow: number;
}

export interface LinkFlow {
  readonly handle: number;
  readonly deliveryCount: number;
  readonly credit: number;
  readonly drain: boolean;
}

interface Transfer {
  readonly handle: number;
  readonly id: number;
  readonly settled: boolean;
}

export interface Disposition {
  readonly asReceiver: boolean;
  readonly first: number;
  last: number;
  readonly settled: boolean;
  /** The encoded outcome. */
  readonly state: Buffer;
}

export class Output {
  private writer: WireWriter | undefined = undefined;
  private chunks: Buffer[] = [];
  private queuedBytes = 0;
  private tasks: (() => void)[] = [];
  private scheduled = false;
  private foundFull = false;

  constructor(
    private readonly socket: Duplex,
    private readonly clock: Clock,
    /** Called after a write, if a caller has seen `full` or `overflowing` true since the last call. */
    private readonly onRoom: () => void,
  ) {}

  get full(): boolean {
    return this.holds(FULL_BYTES);
  }

  get overflowing(): boolean {
    return this.holds(OVERFLOW_BYTES);
  }

  /** Runs a task at the end of this turn, in time for its frames to go with the others. */
  beforeFlush(task: () => void): void {
    this.tasks.push(task);
    this.schedule();
  }

  raw(bytes: Buffer): void {
    if (bytes.length <= MAX_COPIED_BYTES) {
      this.room(bytes.length).raw(bytes);
      return;
    }
    this.cut();
    this.chunks.push(bytes);
    this.queuedBytes += bytes.length;
    this.schedule();
  }

  /** Writes a transfer frame up to its payload, which must follow through `raw`. The delivery's id is also its tag. */
  transfer(channel: number, { handle, id, settled }: Transfer, payloadBytes: number, more: boolean): void {
    const out = this.start(channel, Code.transfer, 6, TRANSFER_FIELD_BYTES, payloadBytes);
    out.u8(UINT).u32(handle).u8(UINT).u32(id).u8(SHORT_BINARY).u8(4).u32(id).u8(UINT_ZERO);
    out.u8(settled ? TRUE : FALSE).u8(more ? TRUE : FALSE);
  }

  flow(channel: number, windows: Windows, link: LinkFlow | undefined): void {
    const out = link
      ? this.start(channel, Code.flow, 9, 7 * UINT_BYTES + 2)
      : this.start(channel, Code.flow, 4, 4 * UINT_BYTES);
    out.u8(UINT).u32(windows.nextIncomingId).u8(UINT).u32(windows.incomingWindow);
    out.u8(UINT).u32(windows.nextOutgoingId).u8(UINT).u32(windows.outgoingWindow);
    if (link === undefined) return;
    out.u8(UINT).u32(link.handle).u8(UINT).u32(link.deliveryCount).u8(UINT).u32(link.credit);
    out.u8(NULL).u8(link.drain ? TRUE : FALSE);
  }

  disposition(channel: number, { asReceiver, first, last, settled, state }: Disposition): void {
    const out = this.start(channel, Code.disposition, 5, 2 * UINT_BYTES + 2 + state.length);
    out.u8(asReceiver ? TRUE : FALSE);
    out.u8(UINT).u32(first).u8(UINT).u32(last);
    out.u8(settled ? TRUE : FALSE).raw(state);
  }

  flush(): void {
    for (const task of this.tasks.splice(0)) task();
    this.cut();
    const { chunks, socket } = this;
    this.chunks = [];
    this.queuedBytes = 0;
    if (!socket.writable) return;
    socket.cork();
    for (const [index, chunk] of chunks.entries()) {
      socket.write(chunk, index === chunks.length - 1 ? this.written : undefined);
    }
    socket.uncork();
  }

  private holds(bytes: number): boolean {
    const holds = this.queuedBytes + this.socket.writableLength >= bytes;
    this.foundFull ||= holds;
    return holds;
  }

  private readonly written = (): void => {
    if (!this.foundFull) return;
    this.foundFull = false;
    this.onRoom();
  };

  private start(channel: number, code: number, fields: number, fieldBytes: number, payload = 0): WireWriter {
    const short = fieldBytes < 255;
    const bytes = HEADER_BYTES + PERFORMATIVE_BYTES + (short ? 0 : 6) + fieldBytes;
    const out = this.room(bytes).u32(bytes + payload);
    // The body starts at the second word of an AMQP frame, with a descriptor that is a small ulong.
    out.u16(0x02_00).u16(channel).u16(0x00_53).u8(code);
    out.u8(short ? LIST8 : LIST32);
    return short ? out.u8(fieldBytes + 1).u8(fields) : out.u32(fieldBytes + 4).u32(fields);
  }

  private room(bytes: number): WireWriter {
    this.queuedBytes += bytes;
    this.schedule();
    return (this.writer ??= new WireWriter());
  }

  private cut(): void {
    if (this.writer !== undefined) this.chunks.push(this.writer.finish());
    this.writer = undefined;
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    deferOutput(this.clock, () => {
      this.flush();
      this.scheduled = false;
      if (this.queuedBytes > 0 || this.tasks.length > 0) this.schedule();
    });
  }
}
