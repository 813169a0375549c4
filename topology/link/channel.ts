import { DecodeError, messageOf, Reader, Writer } from '../../runtime/index.ts';
import { Unframer, writeLinkFrame } from '../framing.ts';
import type { Connection, ConnectionHandler } from '../transport.ts';
import { type LinkFrame, linkFrame } from '../wire.ts';

/** The largest frame accepted before the peer has proved the key, which bounds the memory that a stranger can take. */
const UNAUTHENTICATED_FRAME_BYTES = 2048;
const MEMBER_FRAME_BYTES = 1024 * 1024;

export interface ChannelHandler {
  /** `rest` reads what follows the frame's fields, and `whole` is the frame as it came. */
  onFrame(frame: LinkFrame, rest: Reader, whole: Buffer): void;
  /** Called before the frames that the bytes complete. A count of 0 is a mere sign of life. */
  onBytes?(count: number): void;
  /** The bytes ended in the middle of a frame. */
  onPartialFrame?(): void;
  onDrain?(): void;
  /** With the cause, if this end closed it for a malformed frame. */
  onClose(malformed?: DecodeError): void;
}

/** A connection that is read as link frames, first by the handshake and then by the link. */
export class LinkChannel implements ConnectionHandler {
  private readonly unframer = new Unframer(UNAUTHENTICATED_FRAME_BYTES);
  private closed = false;

  constructor(
    readonly connection: Connection,
    public handler: ChannelHandler,
  ) {
    connection.attach(this);
  }

  /** Raises the limit on frames, once the peer has proved the key. */
  trust(): void {
    this.unframer.maxFrameBytes = MEMBER_FRAME_BYTES;
  }

  /** Sends a frame at once, in a write of its own. Only handshakes do this: a link batches its frames. */
  send(frame: LinkFrame, appendix?: Buffer): void {
    const out = new Writer();
    writeLinkFrame(out, frame, appendix);
    this.connection.send(out.take());
  }

  close(): void {
    this.closed = true;
    this.connection.close();
  }

  onData(bytes: Buffer): void {
    this.handler.onBytes?.(bytes.length);
    if (bytes.length === 0) return;
    this.unframer.push(bytes);
    try {
      for (let whole = this.unframer.next(); whole && !this.closed; whole = this.unframer.next()) {
        const rest = new Reader(whole);
        this.handler.onFrame(linkFrame.read(rest), rest, whole);
      }
      if (this.unframer.isMidFrame) this.handler.onPartialFrame?.();
    } catch (error) {
      // Whatever a frame makes its handler throw ends this connection, and not the broker.
      this.close();
      this.handler.onClose(error instanceof DecodeError ? error : new DecodeError(messageOf(error)));
    }
  }

  onDrain(): void {
    this.handler.onDrain?.();
  }

  onClose(): void {
    this.handler.onClose();
  }
}
