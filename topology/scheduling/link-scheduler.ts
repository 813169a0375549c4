import { type Clock, Deque, type Writer } from '../../runtime/index.ts';
import { NO_TAG, type Share, type Urgency } from '../mesh.ts';
import { RelayQueue } from './relay-queue.ts';
import { ShareScheduler, type Turn } from './share-scheduler.ts';

/** When both have a backlog, `live` sends this many bytes for each of `bulk`. */
const LIVE_SHARE = 4;
/** On a far link, control lanes go first for so many bytes. After that they get this part of what the others send. */
const CONTROL_BURST_BYTES = 1024;
const CONTROL_PART = 1 / 4;

/** A lane or relay queue with frames for a link. It is asked for each frame only when the link can take it. */
export interface Source {
  readonly urgency: Urgency;
  readonly tag: number;
  /** The bytes of its lane that it could write now. */
  readonly waitingBytes: number;
  /** Writes at most one frame, with at most `maxBytes` of its lane, and returns whether it has more. */
  writeNext(out: Writer, maxBytes: number, scheduler: LinkScheduler): boolean;
}

/** The sources of one tag. Beyond their share, if they have one, they count as one `live` source together. */
class TagQueue implements Source {
  readonly urgency = 'live';
  readonly sources = new Deque<Source>();
  readonly relayed: RelayQueue;

  constructor(
    readonly tag: number,
    private readonly emptied: () => void,
  ) {
    this.relayed = new RelayQueue('live', tag);
  }

  get waitingBytes(): number {
    let bytes = 0;
    for (const source of this.sources) bytes += source.waitingBytes;
    return bytes;
  }

  writeNext(out: Writer, maxBytes: number, scheduler: LinkScheduler): boolean {
    this.writeOne(out, maxBytes, scheduler);
    if (this.sources.length === 0) this.emptied();
    return this.sources.length > 0;
  }

  writeOne(out: Writer, maxBytes: number, scheduler: LinkScheduler): void {
    const source = this.sources.shift();
    if (source?.writeNext(out, maxBytes, scheduler)) this.sources.push(source);
  }
}

/** What the link's window has room for: only hard shares, those and control lanes, or everything. */
type Allowance = 'hard' | 'control' | 'all';

/** Decides whose bytes a link carries next: hard shares, control lanes, soft shares, then the rest in turn. */
export class LinkScheduler {
  /** On a far link a backlog lasts for seconds, so no lane may keep another waiting for the whole of its own. */
  isFar = false;
  /** Rises whenever a lane or the trunk has more for the link. */
  uses = 0;
  private readonly waiting = {
    control: new Deque<Source>(),
    live: new Deque<Source>(),
    bulk: new Deque<Source>(),
  };
  private readonly relayed: Partial<Record<Urgency, RelayQueue>> = {};
  /** The queue of each tag that has data. Each is also in `waiting.live`, to use the link beyond its share. */
  private readonly tagged = new Map<number, TagQueue>();
  private shareScheduler: ShareScheduler | undefined;
  /** Bytes that `live` has sent beyond its share while `bulk` waited. */
  private liveLeadBytes = 0;
  private controlCreditBytes = CONTROL_BURST_BYTES;

  constructor(
    private readonly clock: Clock,
    private readonly wake: () => void,
  ) {}

  get isEmpty(): boolean {
    const { control, live, bulk } = this.waiting;
    return control.length + live.length + bulk.length === 0;
  }

  setShares(shares: readonly Share[], bytesPerSecond: number): void {
    this.shareScheduler ??= new ShareScheduler((tag) => this.tagged.get(tag)?.waitingBytes ?? 0);
    if (shares.length > 0) this.shareScheduler.set(shares, bytesPerSecond, this.clock.now());
    else this.shareScheduler = undefined;
  }

  /** The source must not be waiting here already. */
  add(source: Source): void {
    if (source.tag === NO_TAG) this.waiting[source.urgency].push(source);
    else this.queueOf(source.tag).sources.push(source);
    this.grew(source);
  }

  /** Called when a source that is already waiting here gets more data. */
  grew({ tag }: Source): void {
    this.uses++;
    if (tag !== NO_TAG) this.shareScheduler?.grew(tag, this.clock.now());
    this.wake();
  }

  relay(urgency: Urgency, tag: number, frame: Buffer): void {
    const queue =
      tag === NO_TAG ? (this.relayed[urgency] ??= new RelayQueue(urgency, tag)) : this.queueOf(tag).relayed;
    const wasEmpty = queue.isEmpty;
    queue.push(frame, this.isFar && tag === NO_TAG);
    if (wasEmpty) this.add(queue);
    else this.grew(queue);
  }

  /** Gives one source its turn. Returns false if none that has room is waiting. */
  writeNext(out: Writer, maxBytes: number, allowance: Allowance): boolean {
    const { shareScheduler } = this;
    const { control, live, bulk } = this.waiting;
    if (shareScheduler !== undefined) {
      const mayBeSoft = allowance === 'all' && control.length === 0;
      const turn =
        shareScheduler.nextHard(this.clock.now()) ??
        (mayBeSoft ? shareScheduler.nextSoft(live.length + bulk.length > this.tagged.size) : undefined);
      if (turn !== undefined) return this.serve(shareScheduler, turn, out);
    }
    if (allowance === 'hard') return false;
    const contested = live.length > 0 && bulk.length > 0;
    const bulkIsNext = contested ? this.liveLeadBytes > 0 : live.length === 0;
    const othersWait = live.length + bulk.length > 0;
    const controlYields =
      this.isFar && this.controlCreditBytes <= 0 && (othersWait || allowance === 'control');
    if (controlYields && allowance === 'control') return false;
    const controlIsNext = allowance === 'control' || (control.length > 0 && !controlYields);
    const queue = controlIsNext ? control : bulkIsNext ? bulk : live;
    const source = queue.shift();
    if (source === undefined) return false;
    const before = out.length;
    if (source.writeNext(out, maxBytes, this)) queue.push(source);
    if (this.isFar)
      this.creditControl((out.length - before) * (queue === control ? -1 : CONTROL_PART), othersWait);
    if (queue === control) return true;
    if (source.tag === NO_TAG) shareScheduler?.servedSlack(out.length - before);
    if (contested) this.liveLeadBytes += (out.length - before) * (queue === live ? 1 : -LIVE_SHARE);
    return true;
  }

  /** Control lanes run up no debt while they have the link to themselves. */
  private creditControl(bytes: number, othersWait: boolean): void {
    const creditBytes = Math.min(this.controlCreditBytes + bytes, CONTROL_BURST_BYTES);
    this.controlCreditBytes = othersWait ? creditBytes : Math.max(creditBytes, 0);
  }

  private serve(shareScheduler: ShareScheduler, { tag, bytes }: Turn, out: Writer): true {
    const queue = this.tagged.get(tag) as TagQueue;
    const before = queue.waitingBytes;
    queue.writeOne(out, bytes, this);
    shareScheduler.served(tag, before - queue.waitingBytes);
    return true;
  }

  private queueOf(tag: number): TagQueue {
    let queue = this.tagged.get(tag);
    if (queue === undefined) {
      queue = new TagQueue(tag, () => this.tagged.delete(tag));
      this.tagged.set(tag, queue);
      this.waiting.live.push(queue);
    }
    return queue;
  }
}
