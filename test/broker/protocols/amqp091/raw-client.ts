import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { encode, Method, methodName } from '../../../../broker/protocols/amqp091/methods.ts';
import {
  encodeProperties,
  type Properties,
  type Table,
  WireReader,
  type WireWriter,
  writeTable,
} from '../../../../broker/codec/amqp091/index.ts';

export const HEADER = Buffer.from('AMQP\0\0\x09\x01', 'latin1');
export const HEARTBEAT = frame(8, 0, Buffer.alloc(0));

export function frame(type: number, channel: number, payload: Buffer) {
  const head = Buffer.from([type, channel >> 8, channel, 0, 0, 0, 0]);
  head.writeUInt32BE(payload.length, 3);
  return Buffer.concat([head, payload, Buffer.from([0xce])]);
}

export const method = (channel: number, writer: WireWriter) => frame(1, channel, writer.finish());

export function withTable(writer: WireWriter, table: Table = new Map()) {
  writeTable(writer, table);
  return writer;
}

/** A method's reserved ticket and the texts that follow it. */
export function naming(id: number, ...texts: string[]) {
  return texts.reduce((writer, text) => writer.shortText(text), encode(id).u16(0));
}

export function contentHeader(channel: number, size: number, properties: Buffer = Buffer.alloc(2)) {
  const classAndWeight = encode(60 << 16);
  return frame(2, channel, classAndWeight.u64(size).raw(properties).finish());
}

export function publish(
  channel: number,
  key: string,
  body: string | Buffer,
  { exchange = '', flags = 0, properties = {} as Properties, step = 100_000 } = {},
) {
  const bytes = Buffer.from(body);
  const frames = [
    method(channel, naming(Method.basicPublish, exchange, key).u8(flags)),
    contentHeader(channel, bytes.length, encodeProperties(properties)),
  ];
  for (let at = 0; at < bytes.length; at += step)
    frames.push(frame(3, channel, bytes.subarray(at, at + step)));
  return Buffer.concat(frames);
}

export const declare = (channel: number, queue: string, flags = 0) =>
  method(channel, withTable(naming(Method.queueDeclare, queue).u8(flags)));
export const consume = (channel: number, queue: string, tag: string, flags = 0) =>
  method(channel, withTable(naming(Method.basicConsume, queue, tag).u8(flags)));
export const get = (channel: number, queue: string, flags = 1) =>
  method(channel, naming(Method.basicGet, queue).u8(flags));
export const ack = (channel: number, tag: number, flags = 0) =>
  method(channel, encode(Method.basicAck).u64(tag).u8(flags));
export const bare = (channel: number, id: number) => method(channel, encode(id));
export const flagged = (channel: number, id: number, flags = 0) => method(channel, encode(id).u8(flags));
export const openChannel = (channel: number) => flagged(channel, Method.channelOpen);
export const close = (channel: number) =>
  method(
    channel,
    encode(channel === 0 ? Method.connectionClose : Method.channelClose)
      .u16(200)
      .shortText('')
      .u32(0),
  );

export interface Login {
  mechanism?: string;
  response?: string | Buffer;
  capabilities?: string[];
  channelMax?: number;
  frameMax?: number;
  heartbeat?: number;
  vhost?: string;
}

/** All that a client says up to `connection.open`. */
export function handshake(login: Login = {}) {
  const { mechanism = 'PLAIN', response = '\0guest\0guest', capabilities = [], vhost = '/' } = login;
  const { channelMax = 2047, frameMax = 131072, heartbeat = 0 } = login;
  const flags: Table = new Map(capabilities.map((name) => [name, { type: 't', value: true }]));
  const startOk = withTable(
    encode(Method.connectionStartOk),
    new Map([['capabilities', { type: 'F', value: flags }]]),
  );
  return Buffer.concat([
    HEADER,
    method(0, startOk.shortText(mechanism).longBytes(Buffer.from(response)).shortText('en_US')),
    method(0, encode(Method.connectionTuneOk).u16(channelMax).u32(frameMax).u16(heartbeat)),
    method(0, encode(Method.connectionOpen).shortText(vhost).shortText('').u8(0)),
  ]);
}

function expectName(actual: string, expected: string) {
  expect(actual).toBe(expected);
}

interface Frame {
  /** The method's name, or `header`, `body` or `heartbeat`; `FIN` or `reset` when the socket has ended. */
  name: string;
  channel: number;
  args: WireReader;
}

/** A client that sends whatever bytes it is given, and shows the broker's frames one by one. */
export class RawClient {
  readonly socket: Socket;
  readonly frames: Frame[] = [];
  private input = Buffer.alloc(0);
  private arrived = () => {};

  constructor(port: number) {
    this.socket = connect({ port, host: '127.0.0.1', noDelay: true });
    this.socket.on('data', (chunk: Buffer) => this.parse(chunk));
    this.socket.on('end', () => this.add('FIN'));
    this.socket.on('error', () => this.add('reset'));
    onTestFinished(() => void this.socket.destroy());
  }

  /** Logged in, with channel 1 open. */
  static async open(port: number, login: Login = {}) {
    const client = new RawClient(port).send(handshake(login), openChannel(1));
    await client.expect('connection.start', 'connection.tune', 'connection.open-ok', 'channel.open-ok');
    return client;
  }

  send(...frames: Buffer[]) {
    this.socket.write(Buffer.concat(frames));
    return this;
  }

  /** Sends, and closes the socket without waiting for any answer. */
  async sendAndLeave(...frames: Buffer[]) {
    await once(this.socket.end(Buffer.concat(frames)), 'close');
  }

  async next(): Promise<Frame> {
    while (this.frames.length === 0) await new Promise<void>((resolve) => (this.arrived = resolve));
    return this.frames.shift()!;
  }

  /** Returns the last one's arguments. */
  async expect(...names: string[]) {
    let args = new WireReader(Buffer.alloc(0));
    for (const name of names) {
      const next = await this.next();
      const closing = next.name !== name && next.name.endsWith('.close');
      expectName(closing ? `${next.name} ${next.args.u16()} ${next.args.shortText()}` : next.name, name);
      args = next.args;
    }
    return args;
  }

  /** The code and text of the close that must come next. */
  async closed(what: 'channel' | 'connection') {
    const args = await this.expect(`${what}.close`);
    return `${args.u16()} ${args.shortText()}`;
  }

  /** The body of the message that must come next, with that method. */
  async message(name: string) {
    const header = await this.expect(name, 'header');
    header.skip(4);
    const parts: Buffer[] = [];
    for (let left = header.u64(); left > 0; left -= parts.at(-1)!.length) {
      parts.push((await this.expect('body')).buffer);
    }
    return Buffer.concat(parts).toString('latin1');
  }

  /** A round trip on a channel: what was sent on it before has been carried out, and answered with nothing. */
  async sync(channel = 1) {
    await this.send(flagged(channel, Method.channelFlow, 1)).expect('channel.flow-ok');
  }

  private parse(chunk: Buffer) {
    this.input = Buffer.concat([this.input, chunk]);
    while (this.input.length >= 8 && this.input.length >= 8 + this.input.readUInt32BE(3)) {
      const end = 7 + this.input.readUInt32BE(3);
      const args = new WireReader(this.input.subarray(7, end));
      const name =
        this.input[0] === 1
          ? methodName(args.u32())
          : { 2: 'header', 3: 'body', 8: 'heartbeat' }[this.input[0]!];
      this.add((this.input[end] === 0xce && name) || 'malformed', this.input.readUInt16BE(1), args);
      this.input = this.input.subarray(end + 1);
    }
  }

  private add(name: string, channel = 0, args = new WireReader(Buffer.alloc(0))) {
    this.frames.push({ name, channel, args });
    this.arrived();
  }
}
