import { DecodeError, type Timer } from '../../../../../runtime/index.ts';
import { MAX_FRAME_BYTES } from '../../../../../topology/index.ts';
import type { Message } from '../../../../model/index.ts';
import type { TaskScheduler } from '../../../scheduler.ts';

/** What a broker keeps in all of the transfers whose links have ended, and for how long. */
const MOST_KEPT_BYTES = 128 * 1024 * 1024;
const KEEP_MS = 24 * 60 * 60 * 1000;
/** Each transfer that is kept costs 25 bytes when the next link opens, so only the latest are. */
const MOST_KEPT_UNFINISHED = 64;
const MOST_KEPT_FINISHED = 8;

/** An envelope or body at the receiver. */
export interface Content {
  readonly bytes: Buffer;
  /** Of a body: the latest message made of it, and its envelope. The same object is stored and relayed only once. */
  made?: { readonly envelope: Content; readonly message: Message };
}

/** A transfer at its receiver. Several trunks from one site may be adding to it. */
export class PartialContent {
  receivedBytes = 0;
  private pieces: Buffer[] = [];
  private whole: Content | undefined;

  constructor(
    readonly hash: string,
    readonly size: number,
  ) {
    if (size > MAX_FRAME_BYTES)
      throw new DecodeError(`a transfer of ${size} bytes is over the limit of ${MAX_FRAME_BYTES}`);
  }

  get isFinished(): boolean {
    return this.receivedBytes === this.size;
  }

  /** `offset` must not be past what has been received. */
  add(offset: number, piece: Buffer): void {
    if (offset + piece.length > this.size) throw new DecodeError('a piece ends past the end of its transfer');
    const fresh = piece.subarray(this.receivedBytes - offset);
    // A copy, since a view would keep its whole frame alive.
    if (fresh.length > 0) this.pieces.push(Buffer.from(fresh));
    this.receivedBytes += fresh.length;
  }

  content(): Content {
    if (!this.isFinished) throw new DecodeError('an op refers to an unfinished transfer');
    this.whole ??= { bytes: Buffer.concat(this.pieces) };
    this.pieces = [];
    return this.whole;
  }
}

/** One trunk's connection to the store. */
export interface Partials {
  /** What earlier trunks from the same sender have received. */
  readonly inherited: readonly PartialContent[];
  /** The trunk's transfers, oldest first. It keeps this up to date. */
  readonly held: Set<PartialContent>;
  close(): void;
}

interface Holder {
  readonly sender: string;
  held: Set<PartialContent>;
  /** Set once the trunk has closed. */
  expiry?: Timer;
}

function bytesOf(partials: Iterable<PartialContent>): number {
  return Array.from(partials).reduce((sum, { receivedBytes }) => sum + receivedBytes, 0);
}

/** The latest of the transfers that fit in `limitBytes`, unfinished ones before others. */
function worthKeeping(partials: Iterable<PartialContent>, limitBytes: number): PartialContent[] {
  const started = [...partials].filter(({ receivedBytes }) => receivedBytes > 0).reverse();
  const unfinished = started.filter(({ isFinished }) => !isFinished).slice(0, MOST_KEPT_UNFINISHED);
  const finished = started.filter(({ isFinished }) => isFinished).slice(0, MOST_KEPT_FINISHED);
  const kept = new Map<string, PartialContent>();
  let leftBytes = limitBytes;
  for (const partial of [...unfinished, ...finished]) {
    if (partial.receivedBytes > leftBytes || kept.has(partial.hash)) continue;
    leftBytes -= partial.receivedBytes;
    kept.set(partial.hash, partial);
  }
  return [...kept.values()].reverse();
}

/** Keeps a gateway's incoming transfers from one link to the next, in memory, so that they resume. */
export class PartialStore {
  /** Open trunks, and closed ones in the order in which they closed. */
  private readonly holders = new Set<Holder>();
  private readonly limitBytes: number;

  constructor(
    private readonly scheduler: Pick<TaskScheduler, 'after'>,
    windowShare: number,
  ) {
    this.limitBytes = Math.max(MOST_KEPT_BYTES * windowShare, MAX_FRAME_BYTES);
  }

  /** A sender's last trunk may still be open, if this end hasn't noticed yet that its link is dead. */
  open(sender: string): Partials {
    const earlier = [...this.holders].filter((holder) => holder.sender === sender);
    for (const holder of earlier) if (holder.expiry !== undefined) this.remove(holder);
    const inherited = worthKeeping(
      earlier.flatMap(({ held }) => [...held]),
      this.limitBytes,
    );
    const holder: Holder = { sender, held: new Set(inherited) };
    this.holders.add(holder);
    return { inherited, held: holder.held, close: () => this.keep(holder) };
  }

  private keep(holder: Holder): void {
    this.holders.delete(holder);
    holder.held = new Set(worthKeeping(holder.held, this.limitBytes));
    if (holder.held.size === 0) return;
    holder.expiry = this.scheduler.after(KEEP_MS, () => this.remove(holder));
    this.holders.add(holder);
    let leftBytes = this.limitBytes;
    for (const each of [...this.holders].reverse()) {
      if (each.expiry === undefined) continue;
      each.held = new Set(worthKeeping(each.held, leftBytes));
      leftBytes -= bytesOf(each.held);
      if (each.held.size === 0) this.remove(each);
    }
  }

  private remove(holder: Holder): void {
    holder.expiry?.cancel();
    this.holders.delete(holder);
  }
}
