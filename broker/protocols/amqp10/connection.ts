/** One client's socket: reads its frames in order, hands them to sessions, and cleans up when it ends. */
import type { Duplex } from 'node:stream';
import { messageOf, type Runtime, Signal, Slices, type Timer, windowShare } from '../../../runtime/index.ts';
import { Code, UNKNOWN_CODE } from '../../codec/amqp10/index.ts';
import {
  type Alarm,
  type Caller,
  type ConnectionState,
  type Core,
  StagingAccount,
  unlimitedStaging,
} from '../../core/index.ts';
import { AmqpError, framingError, refusalOf } from './errors.ts';
import { type Frame, FrameType, Amqp10FrameReader } from './frame-reader.ts';
import { type FailoverServers, Handshake, type Opened } from './handshake.ts';
import * as limits from './limits.ts';
import { Output } from './output.ts';
import type { Peer } from './peer.ts';
import { Session } from './session.ts';

export interface Amqp10Options {
  readonly runtime: Runtime;
  readonly core: Core;
  readonly caller: Caller;
  readonly alarm?: Alarm;
  /** How long a delivery may stay unsettled, unless its queue says. 0 or absent: for ever. */
  readonly consumerTimeoutMs?: number | undefined;
  readonly failoverServers?: FailoverServers;
  /** This broker's name. */
  readonly node: string;
  readonly version: string;
  readonly idleTimeoutMs?: number;
}

export interface Served {
  /** Tells the client that the broker is shutting down, or an operator's reason. */
  close(reason?: string): void;
  /** Undefined unless it is open. */
  state(): ConnectionState | undefined;
  /** Resolves once all that the client held is given back. */
  readonly closed: Promise<void>;
}

/** Serves a socket that is paused, with its protocol header still unread. */
export function serveAmqp10(socket: Duplex, options: Amqp10Options): Served {
  const connection = new Connection(socket, options);
  return {
    close: (reason = 'the broker is shutting down') =>
      connection.end(new AmqpError('amqp:connection:forced', reason)),
    state: () => connection.state(),
    closed: new Promise((resolve) => connection.released.on(resolve)),
  };
}

class Connection {
  readonly released = new Signal();
  private readonly runtime: Runtime;
  private readonly idleTimeoutMs: number;
  private readonly gate = new Amqp10FrameReader();
  private readonly output: Output;
  private readonly handshake: Handshake;
  private readonly sessions = new Map<number, Session>();
  private properties: Buffer = Buffer.alloc(0);
  private peer: Peer | undefined = undefined;
  /** The handshake's wait for more bytes. True once it has what it wants. */
  private awaited: (() => boolean) | undefined = undefined;
  private holds = 0;
  private sliceFrames = 64;
  private partialBytes = 0;
  private unstoredBytes = 0;
  private readonly maxUnstoredBytes: number;
  private clientEnded = false;
  private ended = false;
  /** In turn: the handshake's time-out, the tick that excuses a client we aren't reading, and the linger. */
  private timer: Timer;

  constructor(
    private readonly socket: Duplex,
    private readonly options: Amqp10Options,
  ) {
    const { runtime, core, node, version, idleTimeoutMs = limits.IDLE_TIMEOUT_MS } = options;
    this.runtime = runtime;
    this.idleTimeoutMs = idleTimeoutMs;
    this.maxUnstoredBytes =
      limits.MAX_UNSTORED_BYTES * windowShare(options.alarm?.staging?.host.maxMemoryBytes);
    this.output = new Output(socket, runtime.clock, () => this.useRoom());
    this.handshake = new Handshake({
      core,
      node,
      version,
      idleTimeoutMs,
      caller: options.caller,
      failoverServers: options.failoverServers,
      receive: (read) => this.receive(read),
      nextTurn: () => new Promise((resolve) => runtime.clock.defer(resolve)),
      write: (bytes) => this.output.raw(bytes),
      ended: (error) => (error === undefined ? this.end(undefined) : this.fail(error)),
    });
    this.timer = runtime.clock.after(limits.HANDSHAKE_TIMEOUT_MS, () =>
      this.end(
        new AmqpError(
          'amqp:resource-limit-exceeded',
          `the handshake took longer than the limit of ${limits.HANDSHAKE_TIMEOUT_MS} ms`,
        ),
      ),
    );
    this.listen();
    this.handshake.run().then(
      (opened) => this.open(opened),
      (error: unknown) => this.fail(error),
    );
  }

  state(): ConnectionState | undefined {
    const { peer, properties, sessions } = this;
    return peer && !this.ended ? { client: peer.client, properties, channels: sessions.size } : undefined;
  }

  end(error: AmqpError | undefined): void {
    if (this.ended) return;
    this.ended = true;
    if (error)
      this.runtime.log.debug(
        { condition: error.condition, reason: error.message },
        'closing a 1.0 connection',
      );
    for (const session of this.sessions.values()) session.release();
    this.sessions.clear();
    this.peer?.account.close();
    this.peer?.client.close();
    this.released.emit();
    this.handshake.close(error);
    this.output.flush();
    this.runtime.clock.defer(() => this.handshake.dispose());
    this.timer.cancel();
    if (this.socket.destroyed) return;
    // Unread bytes would turn the FIN into a reset, which may cost the client the frames before it.
    this.socket.end().resume();
    this.timer = this.runtime.clock.after(limits.LINGER_MS, () => this.socket.destroy());
  }

  private listen(): void {
    const { socket } = this;
    socket.on('data', (chunk: Buffer) => {
      if (this.ended) return;
      if (this.peer) this.handshake.heardFromClient();
      this.peer?.account.staging.look(chunk.length);
      this.gate.push(chunk);
      this.pump();
    });
    socket.on('end', () => {
      this.clientEnded = true;
      this.pump();
    });
    socket.on('error', () => socket.destroy());
    socket.on('close', () => this.onClose());
  }

  /** Frames that came before the socket closed still count, if what they wait behind ends soon. */
  private onClose(): void {
    this.timer.cancel();
    this.clientEnded = true;
    for (const session of this.sessions.values()) session.outbox.shut();
    if (this.ended || !this.waitsForBroker) this.end(undefined);
    else this.timer = this.runtime.clock.after(limits.LINGER_MS, () => this.end(undefined));
  }

  private receive<Item>(read: (gate: Amqp10FrameReader) => Item | undefined): Promise<Item> {
    return new Promise((resolve) => {
      this.awaited = () => {
        const item = read(this.gate);
        if (item !== undefined) resolve(item);
        return item !== undefined;
      };
      this.pump();
    });
  }

  private open({ client, properties, maxFrameBytes }: Opened): void {
    if (this.ended) return client.close();
    this.properties = properties;
    const { runtime, alarm, consumerTimeoutMs } = this.options;
    const staging = alarm?.staging ?? unlimitedStaging(runtime.clock);
    this.peer = {
      runtime,
      client,
      account: new StagingAccount(staging, () => this.gate.heldBytes + this.socket.readableLength),
      consumerTimeoutMs,
      maxFrameBytes,
      output: this.output,
      alarm,
      hold: (work) => this.hold(work),
      fail: (error) => this.fail(error),
      countPartial: (bytes) => this.countPartial(bytes),
      countUnstored: (bytes) => this.countUnstored(bytes),
    };
    this.timer.cancel();
    this.excuseSilence();
    this.pump();
  }

  /** A client that we keep waiting isn't idle. One that doesn't read its socket has no such excuse. */
  private excuseSilence(): void {
    if (this.waitsForBroker) this.handshake.heardFromClient();
    this.timer = this.runtime.clock.after(this.idleTimeoutMs / 4, () => this.excuseSilence());
  }

  private get waitsForBroker(): boolean {
    return this.holds > 0 || this.unstoredBytes > this.maxUnstoredBytes;
  }

  private get reads(): boolean {
    if (this.peer === undefined) return this.awaited !== undefined;
    return !this.waitsForBroker && !this.output.clogged;
  }

  private pump(): void {
    try {
      while (!this.ended && this.reads && this.step());
    } catch (error) {
      this.fail(error);
    }
    if (this.ended) return;
    if (!this.reads) this.socket.pause();
    else if (this.clientEnded) this.end(undefined);
    else this.socket.resume();
  }

  /** False if more bytes are needed. */
  private step(): boolean {
    if (this.peer === undefined) {
      if (this.awaited?.()) this.awaited = undefined;
      return false;
    }
    const frame = this.gate.frame(FrameType.amqp, limits.MAX_FRAME_BYTES);
    if (frame !== undefined && frame.code !== UNKNOWN_CODE) this.handle(frame, this.peer);
    if (frame !== undefined && --this.sliceFrames === 0) this.yieldTurn();
    return frame !== undefined;
  }

  private yieldTurn(): void {
    const { clock } = this.runtime;
    this.sliceFrames = Slices.of(clock).size(limits.SLICE_FRAMES);
    this.hold(new Promise((resolve) => clock.defer(resolve)));
  }

  private handle(frame: Frame, peer: Peer): void {
    const { channel, code } = frame;
    if (code === Code.close) return this.end(undefined);
    if (code === Code.open) throw new AmqpError('amqp:illegal-state', 'the connection is open already');
    const session = this.sessions.get(channel);
    if (code === Code.begin) {
      if (channel > limits.MAX_CHANNEL)
        throw framingError(`channel ${channel} is over ${limits.MAX_CHANNEL}`);
      if (session) throw new AmqpError('amqp:illegal-state', `channel ${channel} has a session already`);
      this.sessions.set(channel, new Session(peer, frame));
      return;
    }
    if (!session) throw new AmqpError('amqp:illegal-state', `channel ${channel} has no session`);
    if (code === Code.end) this.sessions.delete(channel);
    session.handle(frame);
  }

  private hold(work: Promise<void>): void {
    this.holds++;
    work.then(
      () => {
        this.holds--;
        this.pump();
      },
      (error: unknown) => this.fail(error),
    );
  }

  private useRoom(): void {
    for (const session of this.sessions.values()) session.outbox.useRoom();
    this.pump();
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
    // Not at once: a receipt comes from inside the core, and the next frame would call back into it.
    if (waited && !this.waitsForBroker) this.runtime.clock.defer(() => this.pump());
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
