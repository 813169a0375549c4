import type { Connection as PeerConnection, Stream } from '@libp2p/interface';
import type { Clock } from '../../runtime/index.ts';
import { NO_BYTES } from '../framing.ts';
import type { Connection, ConnectionHandler } from '../transport.ts';
import { Shortcut } from './shortcut.ts';
import { batchWindowUpdates, endSetUp, isTcp, socketOf } from './tuning.ts';

/** Adapts a libp2p connection with its single stream to `Connection`. When either of the two ends, so does the other. */
export class StreamConnection implements Connection {
  readonly peer: string;
  private handler: ConnectionHandler | undefined;
  private shortcut: Shortcut | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly connection: PeerConnection,
    private readonly stream: Stream,
  ) {
    this.peer = connection.remotePeer.toString();
  }

  get attached(): boolean {
    return this.handler !== undefined;
  }

  attach(handler: ConnectionHandler): void {
    this.handler = handler;
    batchWindowUpdates(this.stream);
    endSetUp(this.connection);
    if (isTcp(this.connection))
      this.shortcut = new Shortcut(this.connection, this.stream, (bytes) => this.handler?.onData(bytes));
    // Part of a Noise message is a sign of life too, on a link that has suddenly become slow. It is told first,
    // so that a message which these bytes complete follows it.
    socketOf(this.connection)?.prependListener('data', () => this.handler?.onData(NO_BYTES));
    this.stream.addEventListener('message', ({ data }) => {
      for (const part of data instanceof Uint8Array ? [data] : data) {
        this.handler?.onData(Buffer.from(part.buffer, part.byteOffset, part.byteLength));
      }
    });
    // `stream.onDrain()` is no use here, since it waits only the first time.
    this.stream.addEventListener('drain', () => this.clock.defer(() => this.handler?.onDrain()));
    this.stream.addEventListener('close', () => this.ended());
    this.stream.addEventListener('remoteCloseWrite', () => this.ended());
    this.connection.addEventListener('close', () => this.ended());
    if (this.stream.status !== 'open') this.ended();
  }

  send(bytes: Buffer): boolean {
    try {
      return this.shortcut?.canSend(bytes) ? this.shortcut.send(bytes) : this.stream.send(bytes);
    } catch {
      this.ended();
      return false;
    }
  }

  close(): void {
    this.handler = undefined;
    // libp2p may be in the middle of reading from this connection.
    this.clock.defer(() => this.connection.abort(new Error('the link was closed')));
  }

  /** Tells the handler in a later turn, because libp2p reports a failed write from inside `send`. */
  private ended(): void {
    this.clock.defer(() => {
      const { handler } = this;
      if (handler === undefined) return;
      this.close();
      handler.onClose();
    });
  }
}
