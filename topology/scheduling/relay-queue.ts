import { Deque, Reader, type Writer } from '../../runtime/index.ts';
import { routedHeader, writeFrame, writeLength } from '../framing.ts';
import type { Urgency } from '../mesh.ts';
import { type FrameOf, linkFrame, type Packet, packet } from '../wire.ts';

/** The limit for each link and urgency or tag. Beyond it a relay drops frames, and their lanes slow down and resend. */
const RELAY_BYTES = 4 * 1024 * 1024;

/** A routed frame, or what is left of it. */
interface Piece {
  readonly header: FrameOf<'routed'>;
  readonly content: Packet;
  readonly payload: Buffer;
  /** The frame as it came, until some of it has been sent. */
  readonly whole: Buffer | undefined;
}

/** Throws a `DecodeError`, which is the fault of the link that the frame came on. */
function parseFrame(whole: Buffer): Piece {
  const input = new Reader(whole);
  const header = linkFrame.read(input) as FrameOf<'routed'>;
  return { header, content: packet.read(input), payload: input.raw(input.remaining), whole };
}

/** Names the lane that a piece belongs to. */
function laneOf({ header: { path }, content }: Piece): string {
  return `${path[0]} ${path.at(-1)} ${'lane' in content ? content.lane : ''}`;
}

/** Pieces that must stay in order. */
interface Line {
  readonly key: string;
  readonly pieces: Deque<{ piece: Piece; readonly heldBytes: number }>;
}

/** Other brokers' frames that wait for a link. A chunk that is too long for this link is cut again. */
export class RelayQueue {
  waitingBytes = 0;
  private readonly lines = new Map<string, Line>();
  /** The lines that have pieces, whose turns come in this order. */
  private readonly turns = new Deque<Line>();
  private heldBytes = 0;

  constructor(
    readonly urgency: Urgency,
    readonly tag: number,
  ) {}

  get isEmpty(): boolean {
    return this.turns.length === 0;
  }

  /** `byLane`: the frame waits only behind those of its own lane, and the lanes take turns. */
  push(frame: Buffer, byLane: boolean): void {
    if (this.heldBytes + frame.length > RELAY_BYTES) return;
    const piece = parseFrame(frame);
    const key = byLane ? laneOf(piece) : '';
    let line = this.lines.get(key);
    if (line === undefined) this.lines.set(key, (line = { key, pieces: new Deque() }));
    if (line.pieces.length === 0) this.turns.push(line);
    line.pieces.push({ piece, heldBytes: frame.length });
    this.heldBytes += frame.length;
    this.waitingBytes += piece.payload.length;
  }

  writeNext(out: Writer, maxBytes: number): boolean {
    const line = this.turns.shift();
    const first = line?.pieces.at(0);
    if (line === undefined || first === undefined) return false;
    const { header, content, payload, whole } = first.piece;
    const isCut = content.type === 'data' && payload.length > maxBytes;
    const part = isCut ? payload.subarray(0, maxBytes) : payload;
    if (whole !== undefined && !isCut) writeFrame(out, whole);
    else {
      const head = routedHeader(header, isCut ? { ...content, wantsAck: false } : content);
      writeLength(out, head.length + part.length);
      out.raw(head);
      out.raw(part);
    }
    this.waitingBytes -= part.length;
    if (isCut) {
      const rest = { ...content, offset: content.offset + maxBytes };
      first.piece = { header, content: rest, payload: payload.subarray(maxBytes), whole: undefined };
    } else {
      line.pieces.shift();
      this.heldBytes -= first.heldBytes;
    }
    if (line.pieces.length > 0) this.turns.push(line);
    else if (line.key !== '') this.lines.delete(line.key);
    return !this.isEmpty;
  }
}
