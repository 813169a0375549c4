/** AMQP 1.0's WebSocket binding. Binary messages carry the bytes that a socket would, and may be cut at any point. */
import type { IncomingMessage } from 'node:http';
import { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';

const SUBPROTOCOL = 'amqp';
/** A received WebSocket message may be as long as eight of the largest AMQP frames. */
const MAX_MESSAGE_BYTES = 1024 * 1024;
/** Sent messages are kept short, because clients have limits of their own, often 64 KiB. */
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

/** Cuts output into WebSocket messages. A protocol header goes in a message of its own. */
function* messagesOf(bytes: Buffer): Generator<Buffer> {
  let at = bytes.toString('latin1', 0, 4) === 'AMQP' ? HEADER_BYTES : 0;
  if (at > 0) yield bytes.subarray(0, at);
  for (; at < bytes.length; at += SENT_MESSAGE_BYTES) yield bytes.subarray(at, at + SENT_MESSAGE_BYTES);
}

/** A WebSocket as a byte stream for the 1.0 adapter. It passes back-pressure on in both directions. */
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
    // The error of a failed send is ignored, since 'close' follows it.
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

  /** Answers a ping unless a pong is still unsent, or a client that pings and doesn't read would pile them up. */
  private pong(data: Buffer): void {
    if (this.ponging) return;
    this.ponging = true;
    this.socket.pong(data, false, () => {
      this.ponging = false;
    });
  }
}

/** Answers an HTTP request to upgrade, and calls `accept` with the new stream unless the request was a bad one. */
export function upgrade(request: IncomingMessage, head: Buffer, accept: (stream: Duplex) => void): void {
  server.handleUpgrade(request, request.socket, head, (socket) => accept(new WebSocketStream(socket)));
}
