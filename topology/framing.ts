/** Length-prefixed frames in a byte stream, as both links and lanes use them. */
import { DecodeError, schema, view, Writer } from '../runtime/index.ts';
import { type FrameOf, type LinkFrame, linkFrame, type Packet, packet } from './wire.ts';

export const NO_BYTES = Buffer.alloc(0);
export const LENGTH_BYTES = 4;

export function writeLength(out: Writer, length: number): void {
  for (let shift = 24; shift >= 0; shift -= 8) out.byte((length >>> shift) & 0xff);
}

export function writeFrame(out: Writer, frame: Buffer): void {
  writeLength(out, frame.length);
  out.raw(frame);
}

export function writeLinkFrame(out: Writer, frame: LinkFrame, rest: Buffer = NO_BYTES): void {
  const fields = schema.encode(linkFrame, frame);
  writeLength(out, fields.length + rest.length);
  out.raw(fields);
  if (rest.length > 0) out.raw(rest);
}

/** Boot ids, from the sender to the receiver. */
export type Path = readonly number[];

/** Encodes all of a routed frame but its payload. */
export function routedHeader(
  { urgency, path, tag }: Omit<FrameOf<'routed'>, 'type'>,
  content: Packet,
): Buffer {
  const out = new Writer();
  linkFrame.write(out, { type: 'routed', urgency, path, tag });
  packet.write(out, content);
  return out.take();
}

/** Cuts a byte stream into length-prefixed frames. Only a frame that spans two inputs is copied. */
export class Unframer {
  private input: Buffer = NO_BYTES;
  private position = 0;
  private lengthBytesRead = 0;
  private length = 0;
  private partial: Buffer | undefined;
  private filled = 0;

  constructor(
    public maxFrameBytes: number,
    private readonly lengthBytes = LENGTH_BYTES,
  ) {}

  get isMidFrame(): boolean {
    return this.lengthBytesRead > 0;
  }

  push(bytes: Buffer): void {
    const unread = this.position < this.input.length;
    this.input = unread ? Buffer.concat([this.input.subarray(this.position), bytes]) : bytes;
    this.position = 0;
  }

  next(): Buffer | undefined {
    const frame = this.readLength() ? this.readBody() : undefined;
    if (frame === undefined) {
      this.input = NO_BYTES;
      return undefined;
    }
    this.partial = undefined;
    this.lengthBytesRead = this.length = this.filled = 0;
    return frame;
  }

  private readLength(): boolean {
    for (; this.lengthBytesRead < this.lengthBytes; this.lengthBytesRead++) {
      if (this.position >= this.input.length) return false;
      this.length = this.length * 256 + (this.input[this.position++] as number);
    }
    if (this.length > this.maxFrameBytes)
      throw new DecodeError(`a frame of ${this.length} bytes is over the limit of ${this.maxFrameBytes}`);
    return true;
  }

  private readBody(): Buffer | undefined {
    const { input, position } = this;
    const end = Math.min(input.length, position + this.length - this.filled);
    if (end <= position && this.length > 0) return undefined;
    this.position = end;
    if (end - position === this.length) return view(input, position, end);
    this.partial ??= Buffer.allocUnsafe(this.length);
    this.filled += input.copy(this.partial, this.filled, position, end);
    return this.filled === this.length ? this.partial : undefined;
  }
}
