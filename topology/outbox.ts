import { Deque, type Writer } from '../runtime/index.ts';
import { writeFrame } from './framing.ts';
import type { Urgency } from './mesh.ts';

/** When both have a backlog, `live` sends this many bytes for each of `bulk`. */
const LIVE_SHARE = 4;
/** Per link and urgency. Beyond it a relay drops, and the lanes slow down and send again. */
export const RELAY_BYTES = 4 * 1024 * 1024;

/** Something with frames for a link. It is asked for each only when the link can take it. */
export interface Source {
  readonly urgency: Urgency;
  /** Writes at most one frame, of about `maxBytes` at most, and returns whether it has more. */
  writeNext(outbox: Outbox, out: Writer, maxBytes: number): boolean;
}

class RelayQueue implements Source {
  readonly frames = new Deque<Buffer>();
  bytes = 0;

  constructor(readonly urgency: Urgency) {}

  writeNext(_outbox: Outbox, out: Writer): boolean {
    const frame = this.frames.shift() as Buffer;
    this.bytes -= frame.length;
    writeFrame(out, frame);
    return this.frames.length > 0;
  }
}

/** Decides whose bytes a link carries next: by urgency, and in turn within an urgency. */
export class Outbox {
  private readonly waiting = {
    control: new Deque<Source>(),
    live: new Deque<Source>(),
    bulk: new Deque<Source>(),
  };
  private readonly relayed: Partial<Record<Urgency, RelayQueue>> = {};
  /** Bytes that `live` has sent beyond its share while `bulk` waited. */
  private liveLeadBytes = 0;

  constructor(private readonly wake: () => void) {}

  /** The source must not be waiting here already. */
  add(source: Source): void {
    this.waiting[source.urgency].push(source);
    this.wake();
  }

  relay(urgency: Urgency, frame: Buffer): void {
    const queue = (this.relayed[urgency] ??= new RelayQueue(urgency));
    if (queue.bytes + frame.length > RELAY_BYTES) return;
    queue.bytes += frame.length;
    queue.frames.push(frame);
    if (queue.frames.length === 1) this.add(queue);
  }

  /** Gives one source its turn. Returns false if none is waiting. */
  writeNext(out: Writer, maxBytes: number, controlOnly: boolean): boolean {
    const { control, live, bulk } = this.waiting;
    const contested = live.length > 0 && bulk.length > 0;
    const bulkIsNext = contested ? this.liveLeadBytes > 0 : live.length === 0;
    const queue = control.length > 0 || controlOnly ? control : bulkIsNext ? bulk : live;
    const source = queue.shift();
    if (source === undefined) return false;
    const before = out.length;
    if (source.writeNext(this, out, maxBytes)) queue.push(source);
    if (contested && queue !== control)
      this.liveLeadBytes += (out.length - before) * (queue === live ? 1 : -LIVE_SHARE);
    return true;
  }
}
