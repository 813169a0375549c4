import type { Socket } from 'node:net';
import { deferOutput, Slices } from '../../../runtime/index.ts';
import type { WireReader } from '../../codec/amqp091/index.ts';
import type { ConnectionState } from '../../core/index.ts';
import { ClientConnection, type ServeOptions } from '../common/index.ts';
import { Channels } from './channel/index.ts';
import { ProtocolError, toProtocolError, unexpectedMethod } from './errors.ts';
import { FrameEncoder } from './frame-encoder.ts';
import { FrameReader, FrameType } from './frame-reader.ts';
import { type Negotiated, Amqp091Handshake } from './handshake.ts';
import { Heartbeat } from './heartbeat.ts';
import { CLOSE_MS, FRAME_COST_BYTES, MAX_FRAME_BYTES, SLICE_BYTES, SLOW_CLOSE_MS } from './limits.ts';
import { CONNECTION_CLASS, decode, encode, Method, NO_METHOD } from './methods.ts';
import { SocketWriter } from './socket-writer.ts';

/**
 * One 0-9-1 client's connection. It reads frames for as long as its share of the turn and back-pressure allow, handles
 * the methods of channel 0 itself, passes the other frames to `Channels`, and runs the closing handshake.
 */
export class Amqp091Connection extends ClientConnection<Socket> {
  readonly closed: Promise<void>;

  private readonly frames = new FrameReader();
  private readonly output: SocketWriter;
  private readonly writer: FrameEncoder;
  /** `handshake` is set until the connection is open, and `channels` from then on. */
  private handshake: Amqp091Handshake | undefined;
  private channels: Channels | undefined = undefined;
  private heartbeat: Heartbeat | undefined = undefined;
  /** `closing`: the broker has sent `connection.close` and awaits the answer. `done`: all input is dropped. */
  private phase: 'serving' | 'closing' | 'done' = 'serving';
  /** The method that is being handled, which a resulting `connection.close` has to name. */
  private method = NO_METHOD;
  private readonly slices: Slices;
  /** How much more input the connection may handle in this turn of the event loop, and how much it began with. */
  private sliceBytes = SLICE_BYTES;
  private wholeSliceBytes = SLICE_BYTES;
  private turnScheduled = false;
  private releasing = false;
  private onReleased = (): void => {};
  private readonly released = new Promise<void>((resolve) => (this.onReleased = resolve));

  constructor(socket: Socket, options: ServeOptions) {
    super(socket, options);
    this.slices = Slices.of(options.runtime.clock);
    this.output = new SocketWriter(socket, this);
    this.writer = new FrameEncoder(this.output);
    this.handshake = new Amqp091Handshake(options, this.writer);
    // What the client sent before its FIN may still have to be carried out and answered.
    socket.allowHalfOpen = true;
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    socket.on('end', () => this.endInput());
    socket.on('error', (error) => this.runtime.log.debug({ err: error }, 'a client socket failed'));
    this.closed = new Promise((resolve) => {
      socket.on('close', () => {
        this.writer.channelsMuted = true;
        this.endInput();
        this.cancelTimer();
        resolve(this.released);
      });
    });
    this.handshake.start();
    socket.resume();
  }

  state(): ConnectionState | undefined {
    return this.phase === 'serving' ? this.channels?.state() : undefined;
  }

  close(reason = 'broker shutdown'): void {
    this.fail(new ProtocolError('CONNECTION_FORCED', reason), NO_METHOD);
    this.channels?.abandon();
  }

  fail(error: ProtocolError, method: number): void {
    if (this.phase !== 'serving') return;
    this.phase = 'closing';
    const level = error.code === 320 ? 'debug' : 'warn';
    const fields = { client: this.socket.remoteAddress, reason: error.message };
    this.runtime.log[level](fields, 'closing an AMQP 0-9-1 connection');
    this.release();
    if (this.handshake?.silent) return this.hangUp();
    this.writer.method(0, error.encodeAs(Method.connectionClose, method));
    this.destroyAfter(this.closeMs);
  }

  scheduleTurn(): void {
    if (this.turnScheduled) return;
    this.turnScheduled = true;
    // A connection that has used some of its slice gets the next one only in the next turn.
    if (this.sliceBytes < this.wholeSliceBytes) this.runtime.clock.defer(this.endTurn);
    else deferOutput(this.runtime.clock, this.endTurn);
  }

  pauseMethod(work: Promise<void>, method: number): void {
    this.pauseFor(work, (error) => this.fail(toProtocolError(error, method, this.runtime.log), method));
  }

  drained(): void {
    this.channels?.wake();
    this.scheduleTurn();
  }

  get heldBack(): boolean {
    return this.socket.isPaused() && !this.output.overflowing;
  }

  missedHeartbeats(): void {
    this.runtime.log.warn({ client: this.socket.remoteAddress }, 'a client missed its heartbeats');
    this.endInput();
    this.hangUp();
  }

  protected failHandshake(reason: string): void {
    this.close(reason);
    this.hangUp();
  }

  protected resumeReading(): void {
    this.scheduleTurn();
  }

  private readonly endTurn = (): void => {
    this.channels?.flush();
    this.turnScheduled = false;
    this.output.flush();
    this.sliceBytes = this.wholeSliceBytes = this.slices.size(SLICE_BYTES);
    this.read();
  };

  private receive(chunk: Buffer): void {
    this.heartbeat?.heard();
    if (this.phase === 'done') return;
    this.channels?.account.staging.look(chunk.length);
    this.frames.push(chunk);
    this.read();
  }

  private get mayRead(): boolean {
    if (this.phase === 'done' || this.sliceBytes <= 0) return false;
    if (this.phase === 'closing') return true;
    return this.pauses === 0 && !this.output.overflowing && this.channels?.backlogged !== true;
  }

  private read(): void {
    const { frames, socket } = this;
    let starved = false;
    while (this.mayRead && !starved) starved = !this.readFrame();
    if (this.sliceBytes < this.wholeSliceBytes) this.scheduleTurn();
    if (this.phase === 'done') frames.clear();
    else if (starved && this.inputEnded) this.hangUp();
    // The socket is read a little ahead, so that the client's FIN is noticed even while the channels wait.
    if (!starved && frames.buffered > (this.channels?.isTight ? 0 : MAX_FRAME_BYTES)) socket.pause();
    else if (socket.isPaused()) socket.resume();
  }

  /** Handles one frame. Returns false if the next one hasn't fully arrived. */
  private readFrame(): boolean {
    let framed = false;
    this.method = NO_METHOD;
    try {
      if (!this.frames.next()) return false;
      framed = true;
      this.sliceBytes -= this.frames.size + FRAME_COST_BYTES;
      this.dispatch(this.frames);
    } catch (error) {
      this.fail(toProtocolError(error, this.method, this.runtime.log), this.method);
      // After a framing error the start of the next frame is unknown, so the client's close-ok can't be awaited.
      if (!framed) this.hangUp();
    }
    return true;
  }

  private dispatch(frame: FrameReader): void {
    const { type, channel } = frame;
    if (type === FrameType.method) {
      const args = frame.payload();
      this.method = args.u32();
      if (channel === 0) this.receiveOwn(this.method, args);
      else if (this.phase === 'serving') {
        if (this.method >>> 16 === CONNECTION_CLASS) {
          throw unexpectedMethod(this.method, `on channel ${channel}`);
        }
        this.opened(channel).receiveMethod(channel, this.method, args);
      }
    } else if ((type === FrameType.heartbeat) !== (channel === 0)) {
      throw new ProtocolError('UNEXPECTED_FRAME', `a frame of type ${type} on channel ${channel}`);
    } else if (channel !== 0 && this.phase === 'serving') {
      this.method = Method.basicPublish;
      this.opened(channel).receiveContent(frame);
    }
  }

  private opened(channel: number): Channels {
    if (this.channels !== undefined) return this.channels;
    throw new ProtocolError('UNEXPECTED_FRAME', `a frame on channel ${channel} during the handshake`);
  }

  private receiveOwn(method: number, args: WireReader): void {
    if (method === Method.connectionClose) this.answerClose();
    else if (this.phase === 'closing') {
      if (method === Method.connectionCloseOk) this.hangUp();
    } else if (this.handshake !== undefined) {
      const step = this.handshake.receive(method, args);
      if (step instanceof Promise) this.pauseMethod(step, Method.connectionStartOk);
      else if (step !== undefined) this.open(step);
    } else if (method === Method.connectionUpdateSecret) {
      // Passwords don't expire, so there is nothing to renew.
      decode(args, 'bytes', 'text');
      this.writer.method(0, encode(Method.connectionUpdateSecretOk));
    } else if (method >>> 16 !== CONNECTION_CLASS) {
      throw new ProtocolError('CHANNEL_ERROR', "channel 0 takes only the connection's own methods");
    } else if (method !== Method.connectionBlocked && method !== Method.connectionUnblocked) {
      throw unexpectedMethod(method, 'on channel 0');
    }
  }

  private open(negotiated: Negotiated): void {
    const { runtime, writer } = this;
    this.cancelTimer();
    this.handshake = undefined;
    this.frames.maxFrameBytes = negotiated.maxFrameBytes;
    writer.maxFrameBytes = negotiated.maxFrameBytes;
    this.channels = new Channels(this.options, negotiated, writer, this.openAccount(this.frames), this);
    if (this.inputEnded) this.channels.abandon();
    else if (negotiated.heartbeatSeconds > 0) {
      this.heartbeat = new Heartbeat(runtime.clock, negotiated.heartbeatSeconds * 1000, writer, this);
    }
  }

  /** `close-ok` tells the client that all it sent before has taken effect, so it waits for the channels to finish. */
  private answerClose(): void {
    this.phase = 'done';
    this.release();
    void this.released.then(() => {
      this.writer.method(0, encode(Method.connectionCloseOk));
      this.hangUp();
    });
  }

  private release(): void {
    if (this.releasing) return;
    this.releasing = true;
    if (this.channels === undefined) this.onReleased();
    else this.channels.end(this.onReleased);
  }

  /** Notes that no more input will come. What is buffered is still carried out, and then `read` hangs up. */
  private endInput(): void {
    if (this.inputEnded) return;
    this.inputEnded = true;
    this.heartbeat?.stop();
    this.destroyAfter(this.closeMs);
    this.channels?.abandon();
    this.read();
  }

  private hangUp(): void {
    this.phase = 'done';
    this.heartbeat?.stop();
    this.release();
    this.output.end();
    this.endSocket(this.closeMs);
  }

  private get closeMs(): number {
    return this.socket.writableLength > 0 ? SLOW_CLOSE_MS : CLOSE_MS;
  }
}
