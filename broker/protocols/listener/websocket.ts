/** AMQP 1.0's WebSocket binding: binary messages carry the bytes that a socket would, cut anywhere. */
import type { IncomingMessage } from 'node:http';
import { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';

const SUBPROTOCOL = 'amqp';
/** Eight of the largest AMQP frames. */
const MAX_MESSAGE_BYTES = 1024 * 1024;
/** Clients have limits of their own, often 64 KiB. */
const SENT_MESSAGE_BYTES = 60 * 1024;
const HEADER_BYTES = 8;
const CloseCode = { normal: 1000, unsupportedData: 1003 } as const;

const server = new WebSocketServer({
  noServer: true,
  clientTracking: false,
  perMessageDeflate: false,
  autoPong: false,
  maxPayload: MAX_MESSAGE_BYTES,
  handleProtocols: () => SUBPROTOCOL,
  verifyClient: ({ req }, answer) => {
    const offered = req.headers['sec-websocket-protocol']?.split(/\s*,\s*/) ?? [];
    answer(offered.includes(SUBPROTOCOL), 400, `Ask for the WebSocket subprotocol "${SUBPROTOCOL}".\n`);
  },
});

/** A protocol header goes in a message of its own. */
function* messagesOf(bytes: Buffer): Generator<Buffer> {
  let at = bytes.toString('latin1', 0, 4) === 'AMQP' ? HEADER_BYTES : 0;
  if (at > 0) yield bytes.subarray(0, at);
  for (; at < bytes.length; at += SENT_MESSAGE_BYTES) yield bytes.subarray(at, at + SENT_MESSAGE_BYTES);
}

/** A write is done when the socket has taken it, and the socket is read only while the stream is. */
class WebSocketStream extends Duplex {
  private ponging = false;

  constructor(private readonly socket: WebSocket) {
    super({ allowHalfOpen: false });
    socket.on('message', (data, isBinary) => {
      if (!isBinary) socket.close(CloseCode.unsupportedData, 'AMQP travels in binary messages');
      else if (!this.push(data)) socket.pause();
    });
    socket.on('ping', (data) => this.pong(data));
    // The library closes the connection after an error, with a code that names it.
    socket.on('error', () => {});
    socket.on('close', () => this.push(null));
  }

  override _read(): void {
    this.socket.resume();
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    const messages = [...messagesOf(Buffer.concat(chunks.map(({ chunk }) => chunk)))];
    const last = messages.pop();
    for (const message of messages) this.socket.send(message);
    // A failed write is followed by 'close'.
    if (last === undefined) done();
    else this.socket.send(last, () => done());
  }

  override _final(done: () => void): void {
    this.socket.close(CloseCode.normal);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.socket.terminate();
    done(error);
  }

  /** One at a time, or a client that pings and doesn't read would pile them up. */
  private pong(data: Buffer): void {
    if (this.ponging) return;
    this.ponging = true;
    this.socket.pong(data, false, () => {
      this.ponging = false;
    });
  }
}

/** Answers the request, and calls `accept` unless it was a bad one. */
export function upgrade(request: IncomingMessage, head: Buffer, accept: (stream: Duplex) => void): void {
  server.handleUpgrade(request, request.socket, head, (socket) => accept(new WebSocketStream(socket)));
}
