/** One 1.0 client's connection: it reads frames in order, hands them to sessions, and cleans up when it ends. */
import type { Duplex } from 'node:stream';
import { messageOf, Slices, windowShare } from '../../../runtime/index.ts';
import { Code, UNKNOWN_CODE } from '../../codec/amqp10/index.ts';
import type { ConnectionState } from '../../core/index.ts';
import { ClientConnection, nextTurn, type ServeOptions } from '../common/index.ts';
import { AmqpError, framingError, refusalOf } from './errors.ts';
import { type Frame, FrameType, Amqp10FrameReader } from './frame-reader.ts';
import { type FailoverServers, Amqp10Handshake, type Opened } from './handshake.ts';
import * as limits from './limits.ts';
import { Output } from './output.ts';
import type { SessionHost } from './session-host.ts';
import { Amqp10Session } from './session.ts';

export interface Amqp10Options extends ServeOptions {
  readonly failoverServers?: FailoverServers;
  readonly idleTimeoutMs?: number;
}

/** Serves a socket that is paused, with its protocol header still unread. */
export function serveAmqp10(socket: Duplex, options: Amqp10Options): ClientConnection {
  return new Amqp10Connection(socket, options);
}

class Amqp10Connection extends ClientConnection {
  private onReleased = (): void => {};
  readonly closed = new Promise<void>((resolve) => (this.onReleased = resolve));
  private readonly idleTimeoutMs: number;
  private readonly frames = new Amqp10FrameReader();
  private readonly output: Output;
  private readonly handshake: Amqp10Handshake;
  private readonly sessions = new Map<number, Amqp10Session>();
  private properties: Buffer = Buffer.alloc(0);
  private connection: SessionHost | undefined = undefined;
  /** Set while the handshake waits for more bytes. It returns true once it has read what it wanted. */
  private awaited: (() => boolean) | undefined = undefined;
  private sliceFrames = 64;
  private partialBytes = 0;
  private unstoredBytes = 0;
  private readonly maxUnstoredBytes: number;
  private ended = false;

  constructor(socket: Duplex, options: Amqp10Options) {
    super(socket, options);
    const { runtime, idleTimeoutMs = limits.IDLE_TIMEOUT_MS } = options;
    this.idleTimeoutMs = idleTimeoutMs;
    this.maxUnstoredBytes =
      limits.MAX_UNSTORED_BYTES * windowShare(options.alarm?.staging?.host.maxMemoryBytes);
    this.output = new Output(socket, runtime.clock, () => this.useRoom());
    this.handshake = new Amqp10Handshake({
      ...options,
      idleTimeoutMs,
      receive: (read) => this.receive(read),
      write: (bytes) => this.output.raw(bytes),
      ended: (error) => (error === undefined ? this.end(undefined) : this.fail(error)),
    });
    this.listen();
    this.handshake.run().then(
      (opened) => this.open(opened),
      (error: unknown) => this.fail(error),
    );
  }

  state(): ConnectionState | undefined {
    const { connection, properties, sessions } = this;
    return connection && !this.ended
      ? { client: connection.client, properties, channels: sessions.size }
      : undefined;
  }

  close(reason = 'the broker is shutting down'): void {
    this.end(new AmqpError('amqp:connection:forced', reason));
  }

  protected failHandshake(reason: string): void {
    this.end(new AmqpError('amqp:resource-limit-exceeded', reason));
  }

  private end(error: AmqpError | undefined): void {
    if (this.ended) return;
    this.ended = true;
    const { log, clock } = this.runtime;
    if (error) log.debug({ condition: error.condition, reason: error.message }, 'closing a 1.0 connection');
    for (const session of this.sessions.values()) session.release();
    this.sessions.clear();
    this.connection?.account.close();
    this.connection?.client.close();
    this.onReleased();
    this.handshake.close(error);
    this.output.flush();
    clock.defer(() => this.handshake.dispose());
    this.endSocket(limits.LINGER_MS);
  }

  private listen(): void {
    const { socket } = this;
    socket.on('data', (chunk: Buffer) => {
      if (this.ended) return;
      if (this.connection) this.handshake.heardFromClient();
      this.connection?.account.staging.look(chunk.length);
      this.frames.push(chunk);
      this.resumeReading();
    });
    socket.on('end', () => {
      this.inputEnded = true;
      this.resumeReading();
    });
    socket.on('error', () => socket.destroy());
    socket.on('close', () => this.onClose());
  }

  /** Frames that arrived before the socket closed are still handled, if the work that they wait behind ends soon. */
  private onClose(): void {
    this.cancelTimer();
    this.inputEnded = true;
    for (const session of this.sessions.values()) session.deliveries.shut();
    if (this.ended || !this.waitsForBroker) this.end(undefined);
    else this.setTimer(limits.LINGER_MS, () => this.end(undefined));
  }

  private receive<Item>(read: (frames: Amqp10FrameReader) => Item | undefined): Promise<Item> {
    return new Promise((resolve) => {
      this.awaited = () => {
        const item = read(this.frames);
        if (item !== undefined) resolve(item);
        return item !== undefined;
      };
      this.resumeReading();
    });
  }

  private open({ client, properties, maxFrameBytes }: Opened): void {
    if (this.ended) return client.close();
    this.properties = properties;
    const { runtime, alarm, consumerTimeoutMs } = this.options;
    this.connection = {
      runtime,
      client,
      account: this.openAccount(this.frames),
      consumerTimeoutMs,
      maxFrameBytes,
      output: this.output,
      alarm,
      hold: (work) => this.hold(work),
      countPartial: (bytes) => this.countPartial(bytes),
      countUnstored: (bytes) => this.countUnstored(bytes),
    };
    this.keepAliveWhilePaused();
    this.resumeReading();
  }

  /** Keeps the idle timeout from ending a client that the broker has paused. One that doesn't read still times out. */
  private keepAliveWhilePaused(): void {
    if (this.waitsForBroker) this.handshake.heardFromClient();
    this.setTimer(this.idleTimeoutMs / 4, () => this.keepAliveWhilePaused());
  }

  private get waitsForBroker(): boolean {
    return this.pauses > 0 || this.unstoredBytes > this.maxUnstoredBytes;
  }

  private get reads(): boolean {
    if (this.connection === undefined) return this.awaited !== undefined;
    return !this.waitsForBroker && !this.output.overflowing;
  }

  protected resumeReading(): void {
    try {
      while (!this.ended && this.reads && this.step());
    } catch (error) {
      this.fail(error);
    }
    if (this.ended) return;
    if (!this.reads) this.socket.pause();
    else if (this.inputEnded) this.end(undefined);
    else this.socket.resume();
  }

  /** Handles one frame, or feeds the handshake. Returns false if there is nothing more to do for now. */
  private step(): boolean {
    if (this.connection === undefined) {
      if (this.awaited?.()) this.awaited = undefined;
      return false;
    }
    const frame = this.frames.frame(FrameType.amqp, limits.MAX_FRAME_BYTES);
    if (frame !== undefined && frame.code !== UNKNOWN_CODE) this.handle(frame, this.connection);
    if (frame !== undefined && --this.sliceFrames === 0) this.yieldTurn();
    return frame !== undefined;
  }

  private yieldTurn(): void {
    const { clock } = this.runtime;
    this.sliceFrames = Slices.of(clock).size(limits.SLICE_FRAMES);
    this.hold(nextTurn(clock));
  }

  private handle(frame: Frame, connection: SessionHost): void {
    const { channel, code } = frame;
    if (code === Code.close) return this.end(undefined);
    if (code === Code.open) throw new AmqpError('amqp:illegal-state', 'the connection is open already');
    const session = this.sessions.get(channel);
    if (code === Code.begin) {
      if (channel > limits.MAX_CHANNEL)
        throw framingError(`channel ${channel} is over ${limits.MAX_CHANNEL}`);
      if (session) throw new AmqpError('amqp:illegal-state', `channel ${channel} has a session already`);
      this.sessions.set(channel, new Amqp10Session(connection, frame));
      return;
    }
    if (!session) throw new AmqpError('amqp:illegal-state', `channel ${channel} has no session`);
    if (code === Code.end) this.sessions.delete(channel);
    session.handle(frame);
  }

  private hold(work: Promise<void>): void {
    this.pauseFor(work, (error) => this.fail(error));
  }

  private useRoom(): void {
    for (const session of this.sessions.values()) session.deliveries.useRoom();
    this.resumeReading();
  }

  private countPartial(bytes: number): void {
    this.partialBytes += bytes;
    if (bytes > 0 && this.partialBytes > limits.MAX_PARTIAL_BYTES) {
      const description = `unfinished messages are over the limit of ${limits.MAX_PARTIAL_BYTES} bytes`;
      throw new AmqpError('amqp:resource-limit-exceeded', description);
    }
  }

  private countUnstored(bytes: number): void {
    const waited = this.waitsForBroker;
    this.unstoredBytes += bytes;
    // Reading resumes later, because a receipt comes from inside the core, and the next frame would call back into it.
    if (waited && !this.waitsForBroker) this.runtime.clock.defer(() => this.resumeReading());
  }

  private fail(error: unknown): void {
    try {
      this.end(refusalOf(error));
    } catch {
      this.runtime.log.error({ reason: messageOf(error) }, 'a 1.0 connection failed');
      this.end(new AmqpError('amqp:internal-error', 'the broker could not handle a frame'));
    }
  }
}
