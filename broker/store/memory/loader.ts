import { type Clock, Deque, oncePerTurn, type Timer } from '../../../runtime/index.ts';
import type { Message, ReadonlyIdSet } from '../../model/index.ts';
import { MESSAGE_OVERHEAD_BYTES } from './cache.ts';
import { decodeAt, type Fetcher, ReadPlan } from './fetcher.ts';
import { repack } from './location.ts';
import type { Segment } from '../log/index.ts';
import type { MessageLocator } from './message-locator.ts';
import { NO_SLOT, rowOf } from './slots.ts';
import type { SourceIndex } from './source-index.ts';

const MOST_AT_ONCE = 8;
const RETRY_MS = 1000;
/** One load takes at most this part of the cache, and less when many wait, so they don't evict each other. */
const READ_AHEAD_SHARE = 1 / 32;

interface Request {
  readonly owner: { readonly held: ReadonlyIdSet; index(source: number): SourceIndex | undefined };
  readonly source: number;
  readonly counter: number;
  readonly done: () => void;
}

/** Implements `Copy.load`: reads a message back into the cache, and reads ahead those that follow it. */
export class Loader {
  private readonly waiting = new Deque<Request>();
  /** The loads under way, by the slot that each is for, with the requests that it will answer. */
  private readonly running = new Map<number, Request[]>();
  private pause: Timer | undefined;
  private readonly askTurn: () => void;
  private stopped = false;

  constructor(
    private readonly locator: MessageLocator,
    private readonly fetcher: Fetcher,
    private readonly clock: Clock,
  ) {
    this.askTurn = oncePerTurn(clock, () => this.turn());
  }

  load(request: Request): void {
    if (this.stopped) return;
    this.waiting.push(request);
    this.askTurn();
  }

  stop(): void {
    this.stopped = true;
    this.pause?.cancel();
    this.waiting.drain();
  }

  private turn(): void {
    for (let left = this.waiting.length; left > 0 && this.hasRoom(); left--)
      this.serve(this.waiting.shift() as Request);
  }

  private hasRoom(): boolean {
    return !this.stopped && this.pause === undefined && this.running.size < MOST_AT_ONCE;
  }

  /** `NO_SLOT` if there is nothing to read: the message is in memory, or no longer held. */
  private slotToRead({ owner, source, counter }: Request): number {
    const slot = owner.index(source)?.find(counter) ?? NO_SLOT;
    return slot === NO_SLOT || this.locator.peek(slot) !== undefined ? NO_SLOT : slot;
  }

  private serve(request: Request): void {
    const slot = this.slotToRead(request);
    if (slot === NO_SLOT) request.done();
    else if (this.running.has(slot)) this.running.get(slot)?.push(request);
    else void this.run(slot, request);
  }

  private async run(slot: number, first: Request): Promise<void> {
    const requests = [first];
    this.running.set(slot, requests);
    const plan = this.plan(slot, first);
    const deliver = (messages: Map<number, Message>, pinnedBytes: number): void =>
      this.deliver(messages, pinnedBytes, slot, requests);
    // On a full disk, a message isn't written until consumers have made room, perhaps by taking this very one.
    if (plan.reads.length === 0) deliver(this.readUnwritten(slot, first), Infinity);
    const succeeded =
      plan.reads.length === 0 ||
      (await this.fetcher.fetch(plan, (messages) => deliver(messages, plan.bytes)));
    this.running.delete(slot);
    if (this.stopped) return;
    if (!succeeded) this.pause ??= this.clock.after(RETRY_MS, () => this.resume());
    for (const request of requests) this.waiting.push(request);
    if (this.waiting.length > 0) this.askTurn();
  }

  private resume(): void {
    this.pause = undefined;
    this.askTurn();
  }

  private get budgetBytes(): number {
    return this.locator.cacheBytes * Math.min(READ_AHEAD_SHARE, 0.25 / (this.waiting.length + 1));
  }

  /** The slots of the wanted message and of those that follow it, as far as they aren't in memory. */
  private *absentFrom(slot: number, { owner, source, counter }: Request): Generator<number> {
    const index = this.locator.slots.indexOf(slot);
    const held = owner.held.countersOf(source);
    let left = this.budgetBytes / MESSAGE_OVERHEAD_BYTES;
    for (let next = counter; next >= 0 && left > 0; next = held?.next(next + 1) ?? -1, left--) {
      const nextSlot = index.find(next);
      if (this.locator.peek(nextSlot) === undefined) yield nextSlot;
    }
  }

  /** Plans the reads for a request. The plan is empty if the first message isn't written yet. */
  private plan(slot: number, request: Request): ReadPlan {
    const plan = new ReadPlan(this.locator, this.budgetBytes);
    for (const each of this.absentFrom(slot, request)) if (!plan.include(each)) break;
    return plan;
  }

  /** Takes messages from the bytes that wait for the disk. They are views, and must be copied in this turn. */
  private readUnwritten(slot: number, request: Request): Map<number, Message> {
    const { locator } = this;
    const segment = locator.segmentOf(locator.slots.slab(slot), rowOf(slot)) as Segment;
    const frames = locator[segment.kind].unwrittenFrames(segment);
    const messages = new Map<number, Message>();
    let leftBytes = this.budgetBytes;
    for (const each of this.absentFrom(slot, request)) {
      const slab = locator.slots.slab(each);
      if (leftBytes <= 0 || locator.segmentOf(slab, rowOf(each)) !== segment) break;
      const message = decodeAt(frames, slab.offset[rowOf(each)] as number);
      if (message === undefined) break;
      messages.set(each, message);
      leftBytes -= message.size;
    }
    return messages;
  }

  /** Caches messages, which are views of `pinnedBytes`. The `requests` that this answers are taken out. */
  private deliver(
    messages: Map<number, Message>,
    pinnedBytes: number,
    wanted: number,
    requests: Request[],
  ): void {
    if (this.stopped) return;
    let bytes = 0;
    for (const message of messages.values()) bytes += message.size + MESSAGE_OVERHEAD_BYTES;
    const packed = bytes * 2 < pinnedBytes ? repack(new Set(messages.values())) : undefined;
    const admit = (message: Message | undefined, slot: number): void => {
      if (message !== undefined && this.locator.peek(slot) === undefined)
        this.locator.cache.admit(slot, packed?.get(message) ?? message);
    };
    messages.forEach(admit);
    // In a small cache, those that follow may have pushed it out.
    admit(messages.get(wanted), wanted);
    for (const request of requests.splice(0)) {
      if (!this.stopped && this.slotToRead(request) === NO_SLOT) request.done();
      else requests.push(request);
    }
  }
}
