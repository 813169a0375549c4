import { Code, encodeValues, type Value, ValueReader, values } from '../../broker/codec/amqp10/index.ts';
import { WireWriter } from '../../broker/codec/amqp091/index.ts';
import { LARGEST_FRAME_BYTES, RawConnection } from './raw-connection.ts';

const { composite, string, symbol, uint } = values;

const SASL_MECHANISMS = 0x40;
const SASL_OUTCOME = 0x44;
const SASL_FRAME = 1;
const PROTOCOL_HEADER = 0x414d5150;
export const FRAME_HEAD_BYTES = 8;
export const SESSION_WINDOW = 2 ** 30;

export type Fields = readonly (Value | undefined)[];

export function frame(payload: Buffer, type = 0): Buffer {
  return new WireWriter()
    .u32(FRAME_HEAD_BYTES + payload.length)
    .u8(2)
    .u8(type)
    .u16(0)
    .raw(payload)
    .finish();
}

export function numberIn(field: Value | undefined, otherwise = 0): number {
  return typeof field?.value === 'number' ? field.value : otherwise;
}

/** The condition and description of an `error`. */
function reasonIn(fields: Fields): string | undefined {
  const error = fields.find((field) => field?.type === 'described')?.value as Value | undefined;
  return error?.type === 'list' ? error.value.slice(0, 2).map(values.textOf).join(' ') : undefined;
}

/** A minimal AMQP 1.0 connection with one session, on which the generator's clients are built. */
export abstract class RawConnection10 extends RawConnection<Fields> {
  protected frameBytes = LARGEST_FRAME_BYTES;
  /** The fields of the broker's `begin`. */
  protected begun: Fields = [];

  protected async open(): Promise<void> {
    const { vhost, host } = this.login;
    this.socket.write('AMQP\x03\x01\x00\x00', 'latin1');
    await this.expect(SASL_MECHANISMS);
    const init = composite(Code.saslInit, [symbol('PLAIN'), values.binary(this.plain)]);
    this.socket.write(frame(encodeValues(init), SASL_FRAME));
    if (numberIn((await this.expect(SASL_OUTCOME))[0]) !== 0) {
      this.socket.destroy();
      throw new Error('the login was refused');
    }
    this.socket.write('AMQP\x00\x01\x00\x00', 'latin1');
    const containerId = string(`oigy-bench-${process.pid}-${this.socket.localPort}`);
    const hostname = string(vhost === '/' ? host : `vhost:${vhost}`);
    this.write(Code.open, [containerId, hostname, uint(this.frameBytes)]);
    const opened = await this.expect(Code.open);
    this.frameBytes = Math.min(this.frameBytes, numberIn(opened[2], Infinity));
    const idleMs = numberIn(opened[4]);
    if (idleMs > 0) {
      const timer = setInterval(() => this.socket.write(frame(Buffer.alloc(0))), idleMs / 2).unref();
      this.socket.on('close', () => clearInterval(timer));
    }
    this.write(Code.begin, [undefined, uint(0), uint(SESSION_WINDOW), uint(SESSION_WINDOW)]);
    this.begun = await this.expect(Code.begin);
  }

  /** A link that is refused is attached without its terminus, and then detached with the reason. */
  protected async attach(fields: Fields, terminusAt: number): Promise<Fields> {
    this.write(Code.attach, fields);
    const attached = await this.expect(Code.attach);
    if (attached[terminusAt]?.type !== 'described') await this.expect(Code.detach);
    return attached;
  }

  protected write(code: number, fields: Fields): void {
    this.socket.write(frame(encodeValues(composite(code, fields))));
  }

  protected read(buffer: Buffer, end: number): number {
    let at = 0;
    while (end - at >= FRAME_HEAD_BYTES) {
      const size = buffer.readUInt32BE(at);
      if (size === PROTOCOL_HEADER && buffer[at + 5] === 1) {
        at += FRAME_HEAD_BYTES;
        continue;
      }
      if (size < FRAME_HEAD_BYTES || size > LARGEST_FRAME_BYTES)
        throw new Error("the server doesn't speak AMQP 1.0");
      if (at + size > end) break;
      const input = new ValueReader(buffer, at + (buffer[at + 4] as number) * 4, at + size);
      if (input.remaining > 0) this.onFrame(input.descriptor(), input.list(), input);
      at += size;
    }
    return at;
  }

  /** Handles the frames that are not about messages. Subclasses take the others first. `rest` is at the payload. */
  protected onFrame(code: number, fields: Fields, _rest: ValueReader): void {
    if (code === Code.detach || code === Code.end || code === Code.close)
      throw new Error(reasonIn(fields) ?? 'the broker ended the link');
    this.answer(code, fields);
  }

  protected closeHandshake(timeoutMs: number): Promise<unknown> {
    this.write(Code.close, []);
    return this.expect(Code.close, timeoutMs);
  }
}
