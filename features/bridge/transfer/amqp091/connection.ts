import type { Socket } from 'node:net';
import { loginOf, messageOf } from '../../../../runtime/index.ts';
import {
  decode,
  encode,
  FrameReader,
  FrameType,
  Method,
} from '../../../../broker/protocols/amqp091/index.ts';
import { textField } from '../../../../broker/codec/convert/index.ts';
import { textOf } from '../../../../broker/core/index.ts';
import { MAX_BODY_BYTES } from '../../../../broker/model/index.ts';
import { encodeTable, type Field, type Table } from '../../../../broker/codec/amqp091/index.ts';
import { dial, HEARTBEAT_MS, peerOf } from '../dial.ts';
import type { BridgeAttempt } from '../attempt.ts';
import type { EndConfig, Peer, Remote } from '../ends.ts';
import { RemoteChannel, CloseError, FrameOutput, NOT_FOUND } from './channel.ts';

const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');
const DEFAULT_FRAME_BYTES = 131_072;
/** Properties can't be split, so brokers send them in one frame, even beyond the negotiated frame size. */
const MAX_FRAME_BYTES = 2 * MAX_BODY_BYTES;
const CAPABILITIES = [
  'authentication_failure_close',
  'basic.nack',
  'connection.blocked',
  'consumer_cancel_notify',
  'publisher_confirms',
];
const DeclareFlag = { passive: 1, durable: 2 } as const;

function clientProperties(name: string): Table {
  const yes: Field = { type: 't', value: true };
  return new Map<string, Field>([
    ['product', textField('oigy')],
    ['connection_name', textField(name)],
    ['capabilities', { type: 'F', value: new Map(CAPABILITIES.map((each) => [each, yes])) }],
  ]);
}

/** The bridge's 0-9-1 connection to the remote broker. Any error ends it, and the bridge then starts a new attempt. */
export class RemoteConnection {
  readonly socket: Socket;
  private readonly input = new FrameReader();
  private readonly output: FrameOutput;
  private readonly channels = new Map<number, RemoteChannel>();
  private readonly control: RemoteChannel;
  private hasSpoken = false;

  constructor(
    private readonly remote: Remote,
    private readonly attempt: BridgeAttempt,
  ) {
    this.socket = dial(remote, attempt).on('data', (chunk: Buffer) => this.receive(chunk));
    this.input.maxFrameBytes = MAX_FRAME_BYTES;
    this.output = new FrameOutput(this.socket);
    this.control = new RemoteChannel(0, this.output, {
      closed: (error) => attempt.fail(error),
      method(method, args) {
        if (method === Method.connectionUnblocked) attempt.blocked(undefined);
        else attempt.blocked(`the other broker blocks publishers: ${args.shortText()}`);
      },
    });
    this.channels.set(0, this.control);
  }

  /** Whether a frame has begun to arrive. */
  get hasPartialFrame(): boolean {
    return this.input.buffered > 0;
  }

  async open(): Promise<Peer> {
    const { control, output, socket } = this;
    const { username, password, vhost } = loginOf(this.remote.url);
    socket.write(PROTOCOL_HEADER);
    const [, properties] = decode(await control.reply(), 'u16', 'table', 'bytes', 'bytes');
    const peer = peerOf(socket, (property) => textOf(properties.get(property)));
    const login = encode(Method.connectionStartOk).longBytes(encodeTable(clientProperties(this.remote.name)));
    login.shortText('PLAIN').longBytes(Buffer.from(`\0${username}\0${password}`));
    const [channels, frameBytes] = decode(await control.call(login.shortText('en_US')), 'u16', 'u32', 'u16');
    output.maxFrameBytes = frameBytes || DEFAULT_FRAME_BYTES;
    const tuning = encode(Method.connectionTuneOk).u16(channels).u32(output.maxFrameBytes);
    control.send(tuning.u16(HEARTBEAT_MS / 1000));
    const heartbeat = setInterval(() => output.heartbeat(), HEARTBEAT_MS / 2);
    this.attempt.onEnd(() => {
      clearInterval(heartbeat);
      const close = encode(Method.connectionClose).u16(200).shortText('').u32(0);
      const hangUp = (): void => void socket.end();
      control.call(close).then(hangUp, hangUp);
      // The socket may be paused, and the close-ok arrives behind whatever is unread.
      socket.resume();
    });
    await control.call(encode(Method.connectionOpen).shortText(vhost).shortText('').u8(0));
    return peer;
  }

  /** Opens a channel, which can be used without waiting for the broker's answer. */
  channel(listener: RemoteChannel['listener'] = {}): RemoteChannel {
    let number = 1;
    while (this.channels.get(number)?.isOpen) number++;
    const channel = new RemoteChannel(number, this.output, listener);
    this.channels.set(number, channel);
    channel.request(encode(Method.channelOpen).shortText(''));
    return channel;
  }

  /** Declares a queue only if it is missing. Resolves with the number of messages that are ready in it. */
  async ensureQueue(queue: string, { arguments: table, declare = true }: EndConfig): Promise<number> {
    const ask = async (flags: number, given: Table = new Map()): Promise<number> => {
      const method = encode(Method.queueDeclare).u16(0).shortText(queue).u8(flags);
      return decode(await this.channel().call(method.longBytes(encodeTable(given))), 'text', 'u32', 'u32')[1];
    };
    try {
      return await ask(DeclareFlag.passive);
    } catch (error) {
      if (!declare || !(error instanceof CloseError) || error.code !== NOT_FOUND) throw error;
      return ask(DeclareFlag.durable, table);
    }
  }

  private receive(chunk: Buffer): void {
    const { input } = this;
    input.push(chunk);
    try {
      while (input.next()) {
        this.hasSpoken = true;
        if (input.type !== FrameType.heartbeat)
          this.channels.get(input.channel)?.receive(input.type, input.payload());
      }
    } catch (error) {
      const hint = "the other side doesn't speak AMQP 0-9-1: check the port, and whether it wants amqps";
      this.attempt.fail(this.hasSpoken ? error : new Error(`${hint} (${messageOf(error)})`));
      this.socket.destroy();
    }
  }
}
