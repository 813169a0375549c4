/** The generator's driver for AMQP 0-9-1. Frames are encoded once, and then copied and written in batches. */
import { WireWriter } from '../../broker/codec/amqp091/index.ts';
import { BASIC_CLASS, encode, FrameType, Method } from '../../broker/protocols/amqp091/index.ts';
import type { Driver, Receiver, Receiving, Sender, Sending } from './driver.ts';
import { FRAME_HEAD_BYTES, fieldsOf, frame, RawConnection091, withTable } from './raw-connection091.ts';

const DELIVERY_MODE_FLAG = 0x1000;
const NO_ACK = 2;
const NO_WAIT = 8;
const ACK = frame(FrameType.method, 1, encode(Method.basicAck).u64(0).u8(0).finish());
const ACK_TAG_AT = FRAME_HEAD_BYTES + 4;
const DIGIT_ZERO = 48;

class Sender091 extends RawConnection091 implements Sender {
  private readonly publishes: Buffer[];
  private readonly longestPublish: number;
  private readonly header: Buffer;
  /** The header and body frames of a message that fits one body frame. */
  private content: Buffer | undefined;
  private contentBytes = 0;
  private firstNumber = -1;
  /** The lowest delivery tag without a confirm. A confirm with `multiple` covers the tags from here. */
  private lowestTag = 1;

  constructor(
    url: string,
    private readonly sending: Sending,
  ) {
    super(url);
    const { route, flow } = sending;
    const publish = (key: string): WireWriter =>
      encode(Method.basicPublish).u16(0).shortText(route.exchange).shortText(key).u8(0);
    this.publishes = route.keys.map((key) => frame(FrameType.method, 1, publish(key).finish()));
    this.longestPublish = this.publishes.reduce((most, { length }) => Math.max(most, length), 0);
    const header = new WireWriter().u16(BASIC_CLASS).u16(0).u64(flow.size).u16(DELIVERY_MODE_FLAG);
    this.header = frame(FrameType.header, 1, header.u8(flow.persistent ? 2 : 1).finish());
  }

  async start(): Promise<this> {
    const { sending } = this;
    await this.open();
    if (sending.flow.confirm) await this.call(Method.confirmSelect, (out) => out.u8(0));
    const frames = this.contentOf(sending.bodies.template);
    this.contentBytes = frames.reduce((sum, { length }) => sum + length, 0);
    if (frames.length === 2) this.content = Buffer.concat(frames);
    this.watchSending(sending);
    return this;
  }

  sendable(): number {
    return this.batchOf(this.contentBytes + this.longestPublish);
  }

  send(first: number, count: number): void {
    const { content, publishes } = this;
    const { bodies } = this.sending;
    if (this.firstNumber < 0) this.firstNumber = first;
    const out = Buffer.allocUnsafe(count * (this.contentBytes + this.longestPublish));
    let at = 0;
    for (let number = first; number < first + count; number++) {
      const publish = publishes[number % publishes.length] as Buffer;
      out.set(publish, at);
      at += publish.length;
      if (content === undefined) {
        for (const each of this.contentOf(bodies.of(number))) at += each.copy(out, at);
      } else {
        out.set(content, at);
        bodies.stamp(out, at + this.header.length + FRAME_HEAD_BYTES, number);
        at += content.length;
      }
    }
    this.socket.write(out.subarray(0, at));
  }

  protected override onFrame(type: number, buffer: Buffer, start: number, end: number): void {
    const number = type === FrameType.method ? buffer.readUInt32BE(start) : 0;
    if (number !== Method.basicAck && number !== Method.basicNack)
      return super.onFrame(type, buffer, start, end);
    const tag = buffer.readUIntBE(start + 6, 6);
    const from = (buffer[start + 12] as number) & 1 ? this.lowestTag : tag;
    if (from === this.lowestTag) this.lowestTag = Math.max(from, tag + 1);
    this.sending.answered(
      this.firstNumber + from - 1,
      this.firstNumber + tag - 1,
      number === Method.basicAck,
    );
  }

  private contentOf(body: Buffer): Buffer[] {
    const frames = [this.header];
    const step = this.frameBytes - FRAME_HEAD_BYTES - 1;
    for (let at = 0; at < body.length; at += step)
      frames.push(frame(FrameType.body, 1, body.subarray(at, at + step)));
    return frames;
  }
}

class Receiver091 extends RawConnection091 implements Receiver {
  private queue = 0;
  private tag = 0;
  private redelivered = false;
  private missingBytes = 0;
  private pieces: Buffer[] = [];
  private readonly pendingAcks: number[] = [];
  private withheld = 0;

  constructor(
    url: string,
    private readonly receiving: Receiving,
  ) {
    super(url);
  }

  async start(): Promise<this> {
    const { flow, route } = this.receiving;
    await this.open();
    if (flow.ack !== 'auto') await this.call(Method.basicQos, (out) => out.u32(0).u16(flow.prefetch).u8(0));
    const table = fieldsOf(flow.consumeArguments);
    for (const [index, queue] of route.queues.entries()) {
      // Only every hundredth consume waits for its reply: that is fast, and still shows progress within the timeout.
      const waits = index % 100 === 99 || index === route.queues.length - 1;
      const flags = (flow.ack === 'auto' ? NO_ACK : 0) | (waits ? 0 : NO_WAIT);
      const consume = encode(Method.basicConsume).u16(0).shortText(queue).shortText(String(index)).u8(flags);
      this.write(1, withTable(consume, table));
      if (waits) await this.expect(Method.basicConsumeOk);
    }
    this.watch((reason) => this.receiving.dropped(reason));
    return this;
  }

  withhold(count: number): void {
    this.withheld = count;
    this.acknowledge();
  }

  protected override read(buffer: Buffer, end: number): number {
    this.receiving.begin();
    const used = super.read(buffer, end);
    this.receiving.end();
    this.acknowledge();
    return used;
  }

  protected override onFrame(type: number, buffer: Buffer, start: number, end: number): void {
    if (type === FrameType.body) {
      this.missingBytes -= end - start;
      if (this.missingBytes <= 0 && this.pieces.length === 0) return this.finish(buffer, start, end);
      this.pieces.push(Buffer.from(buffer.subarray(start, end)));
      if (this.missingBytes > 0) return;
      const body = Buffer.concat(this.pieces.splice(0));
      this.finish(body, 0, body.length);
    } else if (type === FrameType.header) {
      this.missingBytes = buffer.readUInt32BE(start + 8);
      if (this.missingBytes === 0) this.finish(buffer, start, start);
    } else if (type === FrameType.method && buffer.readUInt32BE(start) === Method.basicDeliver) {
      const tagAt = start + 5 + (buffer[start + 4] as number);
      // The consumer tag is the queue's index in decimal, parsed here without making a string.
      this.queue = 0;
      for (let at = start + 5; at < tagAt; at++)
        this.queue = this.queue * 10 + (buffer[at] as number) - DIGIT_ZERO;
      this.tag = buffer.readUIntBE(tagAt + 2, 6);
      this.redelivered = buffer[tagAt + 8] === 1;
    } else super.onFrame(type, buffer, start, end);
  }

  private finish(buffer: Buffer, start: number, end: number): void {
    this.receiving.message(this.queue, buffer, start, end, this.redelivered);
    if (this.receiving.flow.ack !== 'auto') this.pendingAcks.push(this.tag);
  }

  private acknowledge(): void {
    const multiple = this.receiving.flow.ack === 'batch';
    if (this.pendingAcks.length <= this.withheld) return;
    const tags = this.pendingAcks.splice(0, this.pendingAcks.length - this.withheld).slice(multiple ? -1 : 0);
    const out = Buffer.allocUnsafe(tags.length * ACK.length).fill(ACK);
    for (let index = 0; index < tags.length; index++)
      out.writeUIntBE(tags[index] as number, index * ACK.length + ACK_TAG_AT + 2, 6);
    if (multiple) out[ACK_TAG_AT + 8] = 1;
    this.socket.write(out);
  }
}

export const amqp091: Driver = {
  sender: (url, sending) => new Sender091(url, sending).start(),
  receiver: (url, receiving) => new Receiver091(url, receiving).start(),
};
