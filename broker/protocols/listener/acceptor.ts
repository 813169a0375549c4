import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { PendingConnections } from '../../../runtime/index.ts';
import { BrokerError, type ConnectionState, type Core } from '../../core/index.ts';
import { serveAmqp091 } from '../amqp091/index.ts';
import type { Amqp10Options } from '../amqp10/index.ts';
import {
  AMQP091_HEADER,
  AMQP10_SASL_HEADER,
  type ClientConnection,
  type Protocol,
  type ServeOptions,
  sniff,
} from '../common/index.ts';
import { closeStalledReaders } from './stalled-readers.ts';

export interface AcceptorOptions extends Omit<ServeOptions, 'caller'> {
  /** The limit on connections of both protocols together, counting those that haven't logged in yet. */
  readonly maxConnections: number;
  /** How many sockets over the limit may wait to be told so. Further ones are just closed. */
  readonly maxRefusals: number;
}

/** What is known of a client from the port and address at which it arrived. */
export interface Arrival extends Pick<Amqp10Options, 'caller' | 'failoverServers'> {
  /** The socket under a WebSocket. */
  readonly carrier?: Socket;
}

export interface OpenConnection extends ConnectionState {
  readonly protocol: Protocol;
  readonly socket: Socket;
  readonly overWebSocket: boolean;
  /** When the client sent its protocol header, on the broker's monotonic clock. */
  readonly sinceMs: number;
  close(reason: string): void;
}

/** How long a new socket may take to send its protocol header. */
const HEADER_MS = 10_000;
/** How long a shutdown waits for clients to close their sockets. */
const SHUTDOWN_MS = 3000;
const REFUSAL_LOG_MS = 10_000;

type Admitted = Pick<OpenConnection, 'protocol' | 'socket' | 'overWebSocket' | 'sinceMs'>;

/**
 * Takes new client streams, whether plain, TLS or WebSocket, and hands each to the adapter for its protocol. It
 * enforces the connection limit, lists the open connections, and closes them all at shutdown.
 */
export class Acceptor {
  /** Each stream's connection, which is undefined until its protocol header has arrived. */
  private readonly clients = new Map<Duplex, ClientConnection | undefined>();
  private readonly admitted = new WeakMap<Duplex, Admitted>();
  /** The streams within the limit that may not have logged in yet. Any that have are removed when a slot is sought. */
  private readonly unauthenticated: PendingConnections<Duplex>;
  private onEmpty: (() => void) | undefined = undefined;
  private closing: Promise<void> | undefined = undefined;
  private refusalLoggedAt = Number.NEGATIVE_INFINITY;
  private readonly stopWatchingReaders: (() => void) | undefined;

  constructor(private readonly options: AcceptorOptions) {
    const { runtime, alarm } = options;
    this.unauthenticated = new PendingConnections(runtime.clock);
    this.stopWatchingReaders =
      alarm && closeStalledReaders(runtime, alarm, () => this.connections().map(({ socket }) => socket));
  }

  accept(socket: Duplex, arrival: Arrival): void {
    const { runtime, maxConnections, maxRefusals } = this.options;
    // A socket's error is always followed by 'close', which does the cleaning up.
    socket.on('error', () => {});
    const excess = this.clients.size - maxConnections;
    const hasSlot = excess < 0 || this.dropUnauthenticated();
    if (!hasSlot) this.noteRefusal(maxConnections);
    if ((!hasSlot && excess >= maxRefusals) || this.closing !== undefined) return void socket.destroy();
    const core = hasSlot ? this.options.core : refusing(this.options.core, maxConnections);
    this.clients.set(socket, undefined);
    if (hasSlot) this.unauthenticated.enter(socket);
    const deadline = runtime.clock.after(HEADER_MS, () => socket.destroy());
    socket.on('close', () => {
      deadline.cancel();
      this.unauthenticated.leave(socket);
      void Promise.resolve(this.clients.get(socket)?.closed).then(() => this.forget(socket));
    });
    sniff(socket, (protocol) => {
      // AMQP 0-9-1 has no binding to WebSocket.
      const isSocket = socket instanceof Socket;
      if (protocol === 'unknown' || (protocol === 'amqp091' && !isSocket))
        return void socket.end(isSocket ? AMQP091_HEADER : AMQP10_SASL_HEADER).resume();
      deadline.cancel();
      const carrier = arrival.carrier ?? (socket as Socket);
      const sinceMs = runtime.clock.now();
      this.admitted.set(socket, { protocol, socket: carrier, overWebSocket: !isSocket, sinceMs });
      this.serve(socket, protocol, { ...this.options, ...arrival, core }).catch((error: unknown) => {
        runtime.log.error({ err: error, protocol }, 'could not serve a client');
        socket.destroy();
      });
    });
  }

  connections(): OpenConnection[] {
    return Array.from(this.clients).flatMap(([stream, served]) => {
      const [state, admitted] = [served?.state(), this.admitted.get(stream)];
      return state && admitted ? [{ ...state, ...admitted, close: (reason) => served?.close(reason) }] : [];
    });
  }

  close(): Promise<void> {
    this.stopWatchingReaders?.();
    this.closing ??= new Promise((resolve) => {
      if (this.clients.size === 0) return resolve();
      const deadline = this.options.runtime.clock.after(SHUTDOWN_MS, () => {
        for (const socket of this.clients.keys()) socket.destroy();
        resolve();
      });
      this.onEmpty = () => {
        deadline.cancel();
        resolve();
      };
      for (const [socket, served] of this.clients) {
        if (served === undefined) socket.destroy();
        else served.close();
      }
    });
    return this.closing;
  }

  private async serve(socket: Duplex, protocol: Protocol, options: Amqp10Options): Promise<void> {
    if (protocol === 'amqp091' && socket instanceof Socket) {
      this.clients.set(socket, serveAmqp091(socket, options));
      return;
    }
    // The 1.0 library costs start-up time and memory that most brokers never need to spend.
    const { serveAmqp10 } = await import('../amqp10/index.ts');
    if (!socket.destroyed) this.clients.set(socket, serveAmqp10(socket, options));
  }

  /** Frees a slot by closing the oldest socket that hasn't logged in, so that such sockets can't keep clients out. */
  private dropUnauthenticated(): boolean {
    for (let socket = this.unauthenticated.takeOldest(); socket; socket = this.unauthenticated.takeOldest()) {
      if (this.clients.get(socket)?.state() !== undefined) continue;
      socket.destroy();
      return true;
    }
    return false;
  }

  private forget(socket: Duplex): void {
    this.clients.delete(socket);
    if (this.clients.size === 0) this.onEmpty?.();
  }

  private noteRefusal(limit: number): void {
    const { clock, log } = this.options.runtime;
    if (clock.now() - this.refusalLoggedAt < REFUSAL_LOG_MS) return;
    this.refusalLoggedAt = clock.now();
    log.warn({ limit }, 'refusing clients: the connection limit is reached');
  }
}

/** Wraps the core for a client over the limit. It may log in, since only then can it be told why it is refused. */
function refusing(core: Core, limit: number): Core {
  return {
    login: (name, password, caller) => core.login(name, password, caller),
    loginCertified: (caller) => core.loginCertified(caller),
    connect() {
      throw new BrokerError('NOT_ALLOWED', `the connection limit (${limit}) is reached`);
    },
  };
}
