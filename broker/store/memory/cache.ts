/**
 * Keeps messages in memory, within a budget. Their buffers are views of larger ones, such as a socket's, so the budget
 * counts all that they keep alive. Messages are grouped in generations, which are evicted whole, oldest first.
 */
import type { Message } from '../../model/index.ts';
import { locationOf, repack } from './location.ts';
import { type Account, MessagesInMemory, rowOf, type Slab, type Slots } from './slots.ts';

/** What a `Message`, its two `Buffer`s and its `Location` take on the heap. */
export const MESSAGE_OVERHEAD_BYTES = 320;
const SLOT_OVERHEAD_BYTES = 24;
const SHORT_BODY_BYTES = 512;
const GENERATIONS = 8;
/**
 * Node cuts small buffers from shared pools of this size. Which ones share a pool depends on all that the
 * process did before, so they are charged by their own length: a simulated run must replay from its seed.
 */
const POOL_BYTES = 8192;

/**
 * The share of its size that a message is charged. Large ones get a discount: at full price the budget would cover only
 * milliseconds of a consumer's pause, and once they go by way of the disk it is hard to catch up.
 */
function chargedShare(messageBytes: number): number {
  return messageBytes >= 32 * 1024 && messageBytes <= 1024 * 1024 ? 1 / 4 : 1;
}

/** What so many messages of this total size are charged, if they are alike. */
export function chargeFor(count: number, bytes: number): number {
  return bytes * chargedShare(bytes / count) + count * MESSAGE_OVERHEAD_BYTES;
}

class Generation implements Account {
  slots: number[] = [];
  live = 0;
  bytes = 0;
  private buffers: Set<ArrayBufferLike> | undefined;
  private recentBuffer: ArrayBufferLike | undefined;

  constructor(private readonly emptied: (generation: Generation) => void) {}

  release(): void {
    if (--this.live > 0) return;
    this.emptied(this);
    this.slots = [];
    this.buffers = undefined;
    this.recentBuffer = undefined;
  }

  /** How much more memory is pinned with this view than without. */
  pin(view: Buffer): number {
    if (view.length === 0) return 0;
    const { buffer } = view;
    if (buffer === this.recentBuffer) return 0;
    if (buffer.byteLength === POOL_BYTES) return view.length * 2;
    if (this.recentBuffer !== undefined) (this.buffers ??= new Set()).add(this.recentBuffer);
    this.recentBuffer = buffer;
    return this.buffers?.has(buffer) ? 0 : buffer.byteLength;
  }
}

/** Takes a message out of whichever cache has it. */
export function uncache(slab: Slab, row: number): void {
  const { inMemory } = slab;
  const account = inMemory?.accounts[row];
  if (inMemory === undefined || account === undefined) return;
  inMemory.messages[row] = undefined;
  inMemory.accounts[row] = undefined;
  inMemory.count--;
  account.release();
}

export class Cache {
  /** Those that have messages, oldest first. */
  private readonly generations = new Set<Generation>();
  private current: Generation | undefined;
  private bytes = 0;
  private readonly generationBytes: number;

  constructor(
    private readonly slots: Slots,
    private readonly budgetBytes: number,
    /** Writes a message that is nowhere else. */
    private readonly spill: (slot: number, message: Message) => void,
    /** How far it may exceed its budget just now. */
    private readonly extraBytes: () => number = () => 0,
  ) {
    this.generationBytes = budgetBytes / GENERATIONS;
  }

  /** The message stays at least until another is admitted, whatever its size. */
  admit(slot: number, message: Message): void {
    const { current } = this;
    if (
      current !== undefined &&
      current.bytes >= this.generationBytes &&
      locationOf(message).account !== current
    )
      this.makeRoom();
    this.keep(slot, message);
  }

  /** Lets go of all messages, and spills those that are on no disk. */
  empty(): void {
    for (const generation of Array.from(this.generations)) {
      for (const [slot, message] of this.evict(generation)) this.spill(slot, message);
    }
  }

  private keep(slot: number, message: Message): void {
    const generation = this.current ?? this.beginGeneration();
    const location = locationOf(message);
    let bytes = SLOT_OVERHEAD_BYTES;
    if (location.account !== generation) {
      location.account = generation;
      bytes += MESSAGE_OVERHEAD_BYTES + generation.pin(message.body);
      // A short body is in the same buffer as its properties, and asking is the slowest step here.
      const { length } = message.body;
      if (length === 0 || length > SHORT_BODY_BYTES) bytes += generation.pin(message.properties);
      else bytes += message.properties.length;
      bytes *= chargedShare(length);
    }
    this.bytes += bytes;
    generation.bytes += bytes;
    generation.live++;
    generation.slots.push(slot);
    (this.slots.slab(slot).inMemory ??= new MessagesInMemory()).enter(rowOf(slot), message, generation);
  }

  private beginGeneration(): Generation {
    this.current = new Generation(this.forget);
    this.generations.add(this.current);
    return this.current;
  }

  private readonly forget = (generation: Generation): void => {
    this.bytes -= generation.bytes;
    this.generations.delete(generation);
    if (generation === this.current) this.current = undefined;
  };

  private makeRoom(): void {
    this.current = undefined;
    const limitBytes = this.budgetBytes + this.extraBytes();
    for (const generation of Array.from(this.generations)) {
      if (this.bytes + this.generationBytes <= limitBytes) return;
      this.retire(generation);
    }
  }

  /** Evicts a generation. Its messages that are on no disk are spilled if there are many, or else copied and kept. */
  private retire(generation: Generation): void {
    const unwritten = this.evict(generation);
    const distinct = new Set(unwritten.values());
    let bytes = unwritten.size * SLOT_OVERHEAD_BYTES;
    for (const message of distinct) bytes += MESSAGE_OVERHEAD_BYTES + message.size;
    if (bytes * 2 > Math.min(generation.bytes, this.budgetBytes / 2)) {
      for (const [slot, message] of unwritten) this.spill(slot, message);
    } else if (distinct.size > 0) {
      const packed = repack(distinct);
      for (const [slot, message] of unwritten) this.keep(slot, packed.get(message) as Message);
    }
  }

  /** Empties a generation, and returns those of its messages that are on no disk, by slot. */
  private evict(generation: Generation): Map<number, Message> {
    const unwritten = new Map<number, Message>();
    for (const slot of generation.slots) {
      const slab = this.slots.slabIfAny(slot);
      const row = rowOf(slot);
      if (slab?.inMemory?.accounts[row] !== generation) continue;
      if (slab.segment[row] === 0) unwritten.set(slot, slab.inMemory.messages[row] as Message);
      uncache(slab, row);
      if (slab.inMemory.count === 0) slab.inMemory = undefined;
    }
    return unwritten;
  }
}
