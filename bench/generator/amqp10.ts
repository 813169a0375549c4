/** The generator's driver for AMQP 1.0. Transfers are encoded once, and then copied and written in batches. */
import {
  Code,
  codeOf,
  encodeValues,
  HeaderField,
  type Value,
  ValueReader,
  values,
} from '../../broker/codec/amqp10/index.ts';
import { encodeSegment, queueAddress, valueOf } from '../../broker/codec/convert/index.ts';
import { WireWriter } from '../../broker/codec/amqp091/index.ts';
import type { Driver, Receiver, Receiving, Sender, Sending } from './driver.ts';
import { fieldsOf } from './raw-connection091.ts';
import {
  type Fields,
  frame,
  FRAME_HEAD_BYTES,
  numberIn,
  RawConnection10,
  SESSION_WINDOW,
} from './raw-connection10.ts';

const { boolean, composite, described, string, symbol, uint, FALSE, TRUE } = values;

/** The offsets at which a frame from `transfer` takes the delivery id and the delivery tag. */
const ID_AT = FRAME_HEAD_BYTES + 8;
const TAG_AT = ID_AT + 6;
const TRANSFER_BYTES = TAG_AT + 7;
const FIRST_AT = FRAME_HEAD_BYTES + 8;
const LAST_AT = FIRST_AT + 5;
/** A frame that accepts and settles the deliveries between two ids, which go at `FIRST_AT` and `LAST_AT`. */
const DISPOSITION = frame(Buffer.from('005315c01105417000000000700000000041' + '00532445', 'hex'));
const AUTO_CREDIT = 5000;

const settleMode = (settled: boolean): Value => ({ type: 'ubyte', value: settled ? 1 : 0 });

function transfer(payload: Buffer, settled: boolean, more: boolean): Buffer {
  const start = Buffer.from('005314c01006' + '43' + '7000000000' + 'a00400000000' + '43', 'hex');
  const flag = (value: boolean): number => (value ? 0x41 : 0x42);
  return frame(new WireWriter().raw(start).u8(flag(settled)).u8(flag(more)).raw(payload).finish());
}

class Sender10 extends RawConnection10 implements Sender {
  private frames: Buffer[] = [];
  private messageBytes = 0;
  private firstNumber = -1;
  private sent = 0;
  /** The ends of the link's credit (in messages) and of the session's window (in frames). Both wrap round at 2^32. */
  private creditUntil = 0;
  private windowUntil: number | undefined;

  constructor(
    url: string,
    private readonly sending: Sending,
  ) {
    super(url);
  }

  async start(): Promise<this> {
    const { sending } = this;
    const { flow, route, bodies } = sending;
    await this.open();
    this.frames = this.framesOf(bodies.template);
    this.messageBytes = this.frames.reduce((sum, { length }) => sum + length, 0);
    const key = route.keys[0] as string;
    const exchange = `/exchanges/${encodeSegment(route.exchange)}/${encodeSegment(key)}`;
    const target = composite(Code.target, [
      string(flow.address ?? (route.exchange ? exchange : queueAddress(key))),
    ]);
    const ends = [composite(Code.source, []), target];
    const link = [string(flow.name), uint(0), FALSE, settleMode(!flow.confirm), undefined];
    await this.attach([...link, ...ends, undefined, undefined, uint(0)], 6);
    this.watchSending(sending);
    return this;
  }

  sendable(): number {
    const { length } = this.frames;
    const window = ((this.windowUntil ?? numberIn(this.begun[2])) - this.sent * length) >>> 0;
    const credit = (this.creditUntil - this.sent) | 0;
    return Math.max(0, Math.min(credit, Math.floor(window / length), this.batchOf(this.messageBytes)));
  }

  send(first: number, count: number): void {
    const { bodies } = this.sending;
    const isWhole = this.frames.length === 1;
    if (this.firstNumber < 0) this.firstNumber = first;
    const out = Buffer.allocUnsafe(count * this.messageBytes);
    let at = 0;
    for (let number = first; number < first + count; number++, this.sent++) {
      for (const each of isWhole ? this.frames : this.framesOf(bodies.of(number))) {
        out.set(each, at);
        out.writeUInt32BE(this.sent >>> 0, at + ID_AT);
        out.writeUInt32BE(this.sent >>> 0, at + TAG_AT);
        at += each.length;
      }
      if (isWhole) bodies.stamp(out, at - bodies.bytes, number);
    }
    this.socket.write(out);
  }

  protected override onFrame(code: number, fields: Fields, rest: ValueReader): void {
    if (code === Code.flow) {
      this.windowUntil = numberIn(fields[0]) + numberIn(fields[1]);
      if (fields[4]?.type === 'uint') this.creditUntil = numberIn(fields[5]) + numberIn(fields[6]);
    } else if (code === Code.disposition) {
      const [, first, last, , state] = fields;
      const numberOf = (id: number): number => this.firstNumber + this.sent - ((this.sent - id) >>> 0);
      const accepted = state?.type === 'described' && codeOf(state.descriptor) === Code.accepted;
      this.sending.answered(numberOf(numberIn(first)), numberOf(numberIn(last, numberIn(first))), accepted);
    } else super.onFrame(code, fields, rest);
  }

  private framesOf(body: Buffer): Buffer[] {
    const { persistent, confirm } = this.sending.flow;
    const header = composite(Code.header, [boolean(persistent)]);
    const message = encodeValues(header, described(Code.data, values.binary(body)));
    const step = this.frameBytes - TRANSFER_BYTES;
    return Array.from({ length: Math.ceil(message.length / step) }, (_, index) =>
      transfer(
        message.subarray(index * step, (index + 1) * step),
        !confirm,
        (index + 1) * step < message.length,
      ),
    );
  }
}

interface Link {
  readonly queue: number;
  count: number;
  sinceCredit: number;
  id: number;
  readonly pieces: Buffer[];
}

class Receiver10 extends RawConnection10 implements Receiver {
  /** The links, by the handle that the broker gave each. */
  private readonly links = new Map<number, Link>();
  private transfers = 0;
  private readonly pendingAcks: number[] = [];
  private readonly credit: number;

  constructor(
    url: string,
    private readonly receiving: Receiving,
  ) {
    super(url);
    this.credit = receiving.flow.ack === 'auto' ? AUTO_CREDIT : receiving.flow.prefetch;
  }

  async start(): Promise<this> {
    const { flow, route } = this.receiving;
    await this.open();
    const given = [...fieldsOf(flow.consumeArguments)];
    const properties = values.map(given.map(([name, value]) => [symbol(name), valueOf(value)]));
    for (const [queue, name] of route.queues.entries()) {
      const source = composite(Code.source, [string(flow.address ?? queueAddress(name))]);
      const fields = [string(name), uint(queue), TRUE, settleMode(flow.ack === 'auto'), undefined, source];
      const unused = Array.from({ length: 6 }, () => undefined);
      const attached = await this.attach([...fields, composite(Code.target, []), ...unused, properties], 5);
      const link = { queue, count: numberIn(attached[9]), sinceCredit: 0, id: 0, pieces: [] };
      this.links.set(numberIn(attached[1]), link);
      this.grant(link);
    }
    this.watch((reason) => this.receiving.dropped(reason));
    return this;
  }

  protected override read(buffer: Buffer, end: number): number {
    this.receiving.begin();
    this.socket.cork();
    const used = super.read(buffer, end);
    if (this.pendingAcks.length > 0) this.accept();
    for (const link of this.links.values()) if (link.sinceCredit * 2 >= this.credit) this.grant(link);
    this.socket.uncork();
    this.receiving.end();
    return used;
  }

  protected override onFrame(code: number, fields: Fields, rest: ValueReader): void {
    if (code !== Code.transfer) return super.onFrame(code, fields, rest);
    const link = this.links.get(numberIn(fields[0]));
    if (link === undefined) throw new Error('the broker sent a message on a link without credit');
    this.transfers++;
    link.id = numberIn(fields[1], link.id);
    const more = fields[5]?.value === true;
    if (more || link.pieces.length > 0)
      link.pieces.push(Buffer.from(rest.buffer.subarray(rest.offset, rest.end)));
    if (more) return;
    this.finish(link, link.pieces.length > 0 ? new ValueReader(Buffer.concat(link.pieces.splice(0))) : rest);
  }

  private finish(link: Link, sections: ValueReader): void {
    let redelivered = true;
    let body: Buffer | undefined;
    while (sections.remaining > 0 && body === undefined) {
      const code = sections.descriptor();
      if (code === Code.header) redelivered = sections.list()[HeaderField.firstAcquirer]?.value !== true;
      else if (code === Code.data) body = sections.value().value as Buffer;
      else sections.skipValue();
    }
    body ??= Buffer.alloc(0);
    this.receiving.message(link.queue, body, 0, body.length, redelivered);
    link.count++;
    link.sinceCredit++;
    if (this.receiving.flow.ack !== 'auto') this.pendingAcks.push(link.id);
  }

  private accept(): void {
    const { pendingAcks } = this;
    const joins = this.receiving.flow.ack === 'batch';
    const out = Buffer.allocUnsafe(pendingAcks.length * DISPOSITION.length).fill(DISPOSITION);
    let at = 0;
    for (let index = 0; index < pendingAcks.length; index++, at += DISPOSITION.length) {
      out.writeUInt32BE(pendingAcks[index] as number, at + FIRST_AT);
      while (joins && pendingAcks[index + 1] === (pendingAcks[index] as number) + 1) index++;
      out.writeUInt32BE(pendingAcks[index] as number, at + LAST_AT);
    }
    pendingAcks.length = 0;
    this.socket.write(out.subarray(0, at));
  }

  private grant(link: Link): void {
    link.sinceCredit = 0;
    const session = [(numberIn(this.begun[1]) + this.transfers) >>> 0, SESSION_WINDOW, 0, SESSION_WINDOW];
    this.write(Code.flow, [...session, link.queue, link.count >>> 0, this.credit].map(uint));
  }
}

export const amqp10: Driver = {
  sender: (url, sending) => new Sender10(url, sending).start(),
  receiver: (url, receiving) => new Receiver10(url, receiving).start(),
};
