/** A channel of the bridge's 0-9-1 client, and the writer of its frames. */
import type { Socket } from 'node:net';
import {
  BASIC_CLASS,
  encode,
  FRAME_END,
  FrameType,
  Method,
} from '../../../../broker/protocols/amqp091/index.ts';
import type { Message } from '../../../../broker/model/index.ts';
import { WireReader, WireWriter } from '../../../../broker/codec/amqp091/index.ts';

export const ACCESS_REFUSED = 403;
export const NOT_FOUND = 404;
export const PRECONDITION_FAILED = 406;

/** The size of a frame's header and end marker. */
const FRAME_BYTES = 8;
/** The size of a content header's class, weight and body size. */
const CONTENT_HEADER_BYTES = 12;
/** Longer payloads are written as they are, and not copied into the turn's buffer. */
const COPIED_BYTES = 4096;

/** The methods that a broker sends on its own initiative. Any other method answers the oldest open call. */
const UNASKED: ReadonlySet<number> = new Set([
  Method.connectionBlocked,
  Method.connectionUnblocked,
  Method.basicDeliver,
  Method.basicReturn,
  Method.basicAck,
  Method.basicNack,
  Method.basicCancel,
]);

type Content = Pick<Message, 'properties' | 'body'>;

/** The remote broker has closed a channel or the connection. */
export class CloseError extends Error {
  constructor(
    readonly code: number,
    text: string,
  ) {
    super(text || `the other broker closed with the code ${code}`);
  }
}

/** Gathers the frames of one turn of the event loop into one write. */
export class FrameOutput {
  maxFrameBytes = 4096;
  private pending: WireWriter | undefined;

  constructor(private readonly socket: Socket) {}

  get maxPropertyBytes(): number {
    return this.maxFrameBytes - FRAME_BYTES - CONTENT_HEADER_BYTES;
  }

  frame(type: number, channel: number, payload: Buffer): void {
    if (this.pending === undefined) {
      this.socket.cork();
      process.nextTick(() => this.flush());
    }
    this.pending = (this.pending ?? new WireWriter()).u8(type).u16(channel).u32(payload.length);
    if (payload.length <= COPIED_BYTES) this.pending.raw(payload);
    else {
      this.write(this.pending.finish());
      this.write(payload);
      this.pending = new WireWriter();
    }
    this.pending.u8(FRAME_END);
  }

  heartbeat(): void {
    if (this.socket.writableLength === 0) this.frame(FrameType.heartbeat, 0, Buffer.alloc(0));
  }

  content(channel: number, { properties, body }: Content): void {
    const header = new WireWriter().u16(BASIC_CLASS).u16(0).u64(body.length).raw(properties);
    this.frame(FrameType.header, channel, header.finish());
    const step = this.maxFrameBytes - FRAME_BYTES;
    for (let at = 0; at < body.length; at += step)
      this.frame(FrameType.body, channel, body.subarray(at, at + step));
  }

  private flush(): void {
    if (this.pending !== undefined) this.write(this.pending.finish());
    this.pending = undefined;
    this.socket.uncork();
  }

  private write(bytes: Buffer): void {
    if (this.socket.writable) this.socket.write(bytes);
  }
}

/** Receives a channel's events. The readers that are passed in are valid only during the call. */
interface Listener {
  method?(method: number, args: WireReader): void;
  header?(input: WireReader): void;
  body?(bytes: Buffer): void;
  closed?(error: CloseError): void;
}

/** A channel to the remote broker; number 0 controls the connection. Calls are pipelined and answered in order. */
export class RemoteChannel {
  private readonly calls: { resolve(args: WireReader): void; reject(error: CloseError): void }[] = [];
  private closedBy: CloseError | undefined;

  constructor(
    private readonly number: number,
    readonly output: FrameOutput,
    readonly listener: Listener,
  ) {}

  get isOpen(): boolean {
    return this.closedBy === undefined;
  }

  send(method: WireWriter): void {
    if (this.isOpen) this.output.frame(FrameType.method, this.number, method.finish());
  }

  /** Resolves with the arguments of the next answer, and rejects if the channel is closed first. */
  reply(): Promise<WireReader> {
    const { closedBy } = this;
    if (closedBy !== undefined) return Promise.reject(closedBy);
    return new Promise((resolve, reject) => this.calls.push({ resolve, reject }));
  }

  call(method: WireWriter): Promise<WireReader> {
    this.send(method);
    return this.reply();
  }

  /** Makes a call whose failure only the listener hears of. `answered` runs before any later frame is read. */
  request(method: WireWriter, answered: () => void = () => {}): void {
    this.send(method);
    if (this.isOpen) this.calls.push({ resolve: answered, reject: () => {} });
  }

  publish(message: Content & Pick<Message, 'exchange' | 'routingKey'>, mandatory: boolean): void {
    if (!this.isOpen) return;
    const method = encode(Method.basicPublish).u16(0).shortText(message.exchange);
    this.send(method.shortText(message.routingKey).u8(mandatory ? 1 : 0));
    this.output.content(this.number, message);
  }

  receive(type: number, input: WireReader): void {
    if (type === FrameType.header) return this.listener.header?.(input);
    if (type === FrameType.body) return this.listener.body?.(input.buffer.subarray(input.offset, input.end));
    const method = input.u32();
    if (UNASKED.has(method)) this.listener.method?.(method, input);
    else if (method === Method.channelClose) this.close(Method.channelCloseOk, input);
    else if (method === Method.connectionClose) this.close(Method.connectionCloseOk, input);
    else if (method === Method.channelFlow) this.send(encode(Method.channelFlowOk).u8(input.u8()));
    else this.calls.shift()?.resolve(new WireReader(input.buffer, input.offset, input.end));
  }

  private close(answer: number, args: WireReader): void {
    const error = new CloseError(args.u16(), args.shortText());
    this.send(encode(answer));
    this.closedBy = error;
    for (const call of this.calls.splice(0)) call.reject(error);
    this.listener.closed?.(error);
  }
}
