import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import type { ComponentLogger, MessageStreamDirection, Upgrader } from '@libp2p/interface';
import { AbstractMultiaddrConnection, ipPortToMultiaddr, type SendResult } from '@libp2p/utils';
import type { WebSocket } from 'ws';
import { gatherSetUp, SOCKET_BUFFER_BYTES } from '../tuning.ts';

/** Both ends name it, so that a dial to any other WebSocket server fails at once. */
export const SUBPROTOCOL = 'oigy-link';
/** Twice the longest Noise message. */
const MAX_MESSAGE_BYTES = 128 * 1024;
/** The bytes are encrypted, so compression would gain nothing. */
export const FRAMING = { perMessageDeflate: false, autoPong: false, maxPayload: MAX_MESSAGE_BYTES };
/** As on libp2p's TCP connections. */
const INACTIVITY_MS = 120_000;

/** The parts of a libp2p node that turn a byte stream into a connection. */
export interface Upgrading {
  readonly upgrader: Upgrader;
  readonly logger: ComponentLogger;
}

/**
 * A stream for TLS to run on. Given the socket itself, TLS would take its events away, and report nothing until a whole
 * record of 16 KB has come. On a thin link that takes longer than a link may be silent.
 */
export function beneathTls(socket: Socket): Duplex {
  const stream = new Duplex({
    read: () => void socket.resume(),
    writev: (chunks, done) =>
      void socket.write(Buffer.concat(chunks.map(({ chunk }) => chunk)), () => done()),
    final: (done) => void socket.end(() => done()),
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });
  socket
    .on('data', (bytes) => stream.push(bytes) || socket.pause())
    .on('end', () => stream.push(null))
    .on('close', () => stream.destroy());
  return stream;
}

/** A TCP socket as libp2p's byte stream. Bytes pass once `open` has given it the WebSocket on that socket. */
export class WebSocketConnection extends AbstractMultiaddrConnection {
  private webSocket: WebSocket | undefined;

  constructor(
    readonly socket: Socket,
    direction: MessageStreamDirection,
    logger: ComponentLogger,
  ) {
    super({
      direction,
      // A socket that has closed already has no address.
      remoteAddr: ipPortToMultiaddr(
        socket.remoteAddress?.replace(/%.*/, '') ?? '0.0.0.0',
        socket.remotePort ?? 0,
      ),
      log: logger.forComponent('oigy:websocket'),
      maxMessageSize: MAX_MESSAGE_BYTES,
    });
    socket
      .setTimeout(INACTIVITY_MS, () => this.abort(new Error('the connection was silent for too long')))
      .on('error', (error) => this.abort(error))
      // A WebSocket reports the close itself, after its last messages.
      .on('close', () => this.webSocket ?? this.onTransportClosed());
  }

  /** `carrier` is the stream that the WebSocket writes to: the socket, or TLS on top of it. */
  open(webSocket: WebSocket, carrier: Duplex): void {
    this.webSocket = webSocket;
    gatherSetUp(this, carrier);
    carrier.on('drain', () => this.safeDispatchEvent('drain'));
    webSocket
      .on('message', (bytes: Buffer) => this.onData(bytes))
      // Some proxies ping. A peer that pings and doesn't read must not pile the answers up.
      .on('ping', (bytes) => webSocket.bufferedAmount === 0 && webSocket.pong(bytes))
      .on('error', (error) => this.abort(error))
      .on('close', () => this.onTransportClosed());
  }

  sendData(data: { byteLength: number; subarray(): Uint8Array }): SendResult {
    const { webSocket } = this;
    if (webSocket === undefined) throw new Error('the WebSocket is not open yet');
    webSocket.send(data.subarray());
    return { sentBytes: data.byteLength, canSendMore: webSocket.bufferedAmount < SOCKET_BUFFER_BYTES };
  }

  /** Waits for the peer to answer the close, until `signal` ends the wait. */
  sendClose({ signal }: { signal?: AbortSignal } = {}): Promise<void> {
    const { socket } = this;
    if (socket.destroyed) return Promise.resolve();
    signal?.addEventListener('abort', () => socket.destroy());
    if (this.webSocket === undefined || signal?.aborted) socket.destroy();
    else this.webSocket.close();
    return new Promise((resolve) => socket.once('close', () => resolve()));
  }

  /** A reset also drops what the system hasn't sent yet, which would go on filling a thin link. */
  sendReset(): void {
    const { socket } = this;
    // The socket to a proxy may be one of TLS, which has no reset.
    if (socket.writableEnded || socket.destroyed || 'encrypted' in socket) socket.destroy();
    else socket.resetAndDestroy();
  }

  sendPause(): void {
    this.webSocket?.pause();
  }

  sendResume(): void {
    this.webSocket?.resume();
  }
}
