import { type Field, WireReader, WireWriter, writeTable } from '../../broker/codec/amqp091/index.ts';
import { encode, FRAME_END, FrameType, Method } from '../../broker/protocols/amqp091/index.ts';
import type { Arguments } from '../scenario/index.ts';
import { LARGEST_FRAME_BYTES, RawConnection } from './raw-connection.ts';

export const FRAME_HEAD_BYTES = 7;

export function frame(type: number, channel: number, payload: Buffer): Buffer {
  return new WireWriter().u8(type).u16(channel).longBytes(payload).u8(FRAME_END).finish();
}

function fieldOf(value: Arguments[string]): Field {
  if (typeof value === 'boolean') return { type: 't', value };
  if (typeof value === 'string') return { type: 'S', value: Buffer.from(value) };
  if (typeof value !== 'number') return { type: 'A', value: value.map(fieldOf) };
  return Number.isInteger(value) ? { type: 'l', value: BigInt(value) } : { type: 'd', value };
}

export function fieldsOf(given: Arguments): Map<string, Field> {
  return new Map(Object.entries(given).map(([name, value]) => [name, fieldOf(value)]));
}

export function withTable(out: WireWriter, table: ReadonlyMap<string, Field>): WireWriter {
  writeTable(out, table);
  return out;
}

/** A minimal AMQP 0-9-1 connection with one channel, on which the generator's clients are built. */
export class RawConnection091 extends RawConnection<WireReader> {
  protected frameBytes = LARGEST_FRAME_BYTES;

  async open(): Promise<this> {
    this.socket.write('AMQP\x00\x00\x09\x01', 'latin1');
    await this.expect(Method.connectionStart);
    const capabilities = fieldsOf({ consumer_cancel_notify: true, authentication_failure_close: true });
    const client = fieldsOf({ product: 'oigy bench' }).set('capabilities', {
      type: 'F',
      value: capabilities,
    });
    const startOk = withTable(encode(Method.connectionStartOk), client);
    this.write(0, startOk.shortText('PLAIN').longBytes(this.plain).shortText('en_US'));
    const tune = await this.expect(Method.connectionTune);
    const channels = tune.u16();
    this.frameBytes = Math.min(tune.u32() || Infinity, this.frameBytes);
    // Heartbeats are off, so that a client of a frozen broker waits for it.
    const tuneOk = encode(Method.connectionTuneOk);
    this.write(0, tuneOk.u16(channels).u32(this.frameBytes).u16(0));
    this.write(0, encode(Method.connectionOpen).shortText(this.login.vhost).shortText('').u8(0));
    await this.expect(Method.connectionOpenOk);
    await this.call(Method.channelOpen, (out) => out.shortText(''));
    return this;
  }

  /** Sends a method on the channel, and awaits its reply, whose number is the next. */
  protected call(number: number, fill: (out: WireWriter) => WireWriter): Promise<WireReader> {
    this.write(1, fill(encode(number)));
    return this.expect(number + 1);
  }

  protected write(channel: number, out: WireWriter): void {
    this.socket.write(frame(FrameType.method, channel, out.finish()));
  }

  protected read(buffer: Buffer, end: number): number {
    let at = 0;
    while (end - at >= FRAME_HEAD_BYTES) {
      const size = buffer.readUInt32BE(at + 3);
      if (size > LARGEST_FRAME_BYTES) throw new Error("the server doesn't speak AMQP 0-9-1");
      const start = at + FRAME_HEAD_BYTES;
      if (start + size >= end) break;
      if (buffer[start + size] !== FRAME_END) throw new Error('the broker sent a frame without its end');
      this.onFrame(buffer[at] as number, buffer, start, start + size);
      at = start + size + 1;
    }
    return at;
  }

  /** Handles the frames that are not about messages. Subclasses override it to take the others first. */
  protected onFrame(type: number, buffer: Buffer, start: number, end: number): void {
    if (type !== FrameType.method) return;
    const input = new WireReader(Buffer.from(buffer.subarray(start, end)));
    const number = input.u32();
    if (number === Method.connectionClose || number === Method.channelClose)
      throw new Error(`${input.u16()} ${input.shortText()}`);
    if (number === Method.basicCancel) throw new Error('the broker cancelled the consumer');
    this.answer(number, input);
  }

  protected closeHandshake(timeoutMs: number): Promise<unknown> {
    this.write(0, encode(Method.connectionClose).u16(200).shortText('').u32(0));
    return this.expect(Method.connectionCloseOk, timeoutMs);
  }
}
