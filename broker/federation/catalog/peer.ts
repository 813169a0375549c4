import { schema, type Timer } from '../../../runtime/index.ts';
import { type BrokerId, knowsSites, type Lane, type Mesh } from '../../../topology/index.ts';
import type { Message } from '../../model/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { EntryChange, Slot } from './entries.ts';
import { type Entry, Kind } from './entry.ts';
import { type Gossip, gossipCodec } from './gossip.ts';
import { BULK_ENTRIES, Pace } from './pace.ts';
import { Packer, Unpacker } from './packing.ts';
import type { Reconciliation } from './reconciliation.ts';
import { isTemporary, namesTemporaryQueue } from './temporary.ts';
import { Unsent } from './unsent.ts';

const FRAME_BYTES = 32 * 1024;
/** About how much smaller entries are when packed. */
const PACKING_RATIO = 16;
/** A wave waits for a comparison over a far link only while that has found at most this many entries to send. */
const SHORT_BACKLOG = 256;

/** What this broker said of its catalog in its first frame. */
export interface Greeting {
  readonly sum: number;
  readonly round: number;
}

const URGENT_KINDS: readonly string[] = [Kind.queue, Kind.exchange, Kind.outbox, Kind.value];

/** What follows a deletion keeps its place, behind the deletion's marker. */
function mayOvertake(before: Entry | undefined, after: Entry): boolean {
  const followsDeletion = before !== undefined && (!before.live || before.generation !== after.generation);
  return after.live && !followsDeletion && URGENT_KINDS.includes(after.key.charAt(0));
}

/** The catalog's gossip to one neighbour. To a far one of version 2, entries go packed, batched and paced. */
export class Peer {
  lane: Lane | undefined;
  greeting: Greeting | undefined;
  reconciliation: Reconciliation | undefined;
  readonly unpacker = new Unpacker();
  private readonly packer = new Packer();
  private readonly pace = new Pace();
  private readonly unsent = new Unsent();
  /** Gossip that is sent only after the pending entries. That order is what makes a wave a flush. */
  private readonly afterEntries: Gossip[] = [];
  private state: 'greeting' | 'comparing' | 'sending' | 'compared' | 'closed' = 'greeting';
  private differing = 0;
  private isHurried = false;
  private full = false;
  private alarm: { readonly atMs: number; readonly timer: Timer } | undefined;
  private readonly wake: () => void;

  constructor(
    readonly id: BrokerId,
    private readonly mesh: Mesh,
    private readonly scheduler: TaskScheduler,
    private readonly read: (key: string) => Entry | undefined,
  ) {
    this.wake = scheduler.batch(() => this.pump());
  }

  get knowsSites(): boolean {
    return knowsSites(this.mesh.self) && knowsSites(this.mesh.member(this.id));
  }

  get isPaced(): boolean {
    return this.mesh.isFar(this.id) && this.knowsSites;
  }

  mark(key: string): void {
    this.unsent.add(key);
    this.wake();
  }

  /** Notes a change that didn't come from this neighbour. */
  changed({ key, before }: EntryChange, after: Entry): void {
    if (!this.isPaced) return this.mark(key);
    if (after.live && key.startsWith(Kind.binding)) this.unsent.releaseDestinationOf(after);
    if (!isTemporary(after)) {
      if (!mayOvertake(before, after)) return this.mark(key);
      this.unsent.addUrgent(key);
      return this.wake();
    }
    const isUnheardOf = this.unsent.temporary.delete(key) || before === undefined;
    if (!isUnheardOf || (after.live && this.hasFarStandby(after))) return this.mark(key);
    if (!after.live) return;
    this.unsent.temporary.add(key, this.scheduler.now());
    this.wake();
  }

  /** Like `changed`, for a checkpoint that has only moved on. */
  advanced(key: string): void {
    if (!this.isPaced) return this.mark(key);
    this.unsent.checkpoints.add(key, this.scheduler.now());
    this.wake();
  }

  /** Notes that the neighbour has an entry for this key. */
  has(key: string): void {
    this.unsent.temporary.delete(key);
  }

  tell(gossip: Gossip): void {
    this.afterEntries.push(gossip);
    this.unsent.release();
    this.wake();
  }

  /** Sends at once the changes that are waiting only for others to share a packet with. */
  sendAheadOf(message: Message): void {
    if (this.unsent.temporary.size > 0 && namesTemporaryQueue(message)) this.unsent.temporary.release();
    this.pace.isContended = true;
    this.isHurried = this.unsent.hasChanges;
    if (this.isHurried) this.pump();
  }

  /** Starts sending changes, once the neighbour's first frame has shown whether this broker's catalog can be trusted. */
  start(): void {
    this.state = 'comparing';
    this.wake();
  }

  /** Adds entries that the comparison has found. */
  differs(slots: readonly Slot[]): void {
    this.differing += slots.length;
    // In the order of positions, a transfer that is cut short leaves few ranges for the next comparison to go through.
    this.unsent.addDiffering(this.isPaced ? slots.toSorted((a, b) => a.position - b.position) : slots);
    this.wake();
  }

  endComparison(): void {
    this.reconciliation = undefined;
    this.state = 'sending';
    this.wake();
  }

  /** Sends a frame ahead of all that waits, and returns its size. */
  send(gossip: Gossip): number {
    const frame = schema.encode(gossipCodec, gossip);
    this.full = this.lane?.send(frame) === false;
    return frame.length;
  }

  sendEntries(entries: readonly Entry[]): void {
    if (entries.length === 0) return;
    if (this.isPaced) this.pace.noteSent(this.send({ type: 'packed', groups: this.packer.pack(entries) }));
    else this.send({ type: 'entries', entries });
  }

  drained(): void {
    this.full = false;
    this.wake();
  }

  receipted(): void {
    const { urgent, changes, backlog } = this.unsent;
    const waiting = urgent.size + changes.size + backlog.size;
    this.pace.noteReceipt(this.scheduler.now(), this.mesh.distance(this.id)?.ms ?? 0, waiting);
    this.wake();
  }

  close(): void {
    this.state = 'closed';
    this.alarm?.timer.cancel();
    this.lane?.close();
  }

  private hasFarStandby({ placement }: Entry): boolean {
    const holders = placement?.holders ?? [];
    return holders.length > 1 && holders.some((id) => this.mesh.isFar(id));
  }

  private pump(): void {
    if (this.state === 'greeting' || this.state === 'closed') return;
    const { unsent, pace, isPaced } = this;
    const nowMs = this.scheduler.now();
    unsent.release(nowMs);
    const hasNews = unsent.hasChanges || unsent.rounds.size > 0;
    const mayWait = isPaced && this.state === 'compared' && this.afterEntries.length === 0 && !this.isHurried;
    const waitMs = mayWait && hasNews ? pace.waitMs(nowMs) : 0;
    const isYielding = nowMs < pace.yieldsUntilMs;
    const nextMs = waitMs > 0 ? nowMs + waitMs : isYielding ? pace.yieldsUntilMs : Infinity;
    this.wakeAt(Math.min(nextMs, unsent.nextReleaseMs));
    if (waitMs > 0) return;
    if (hasNews) pace.noteBatch(nowMs);
    this.isHurried = false;
    // An import counts as a backlog, or it would fill the window that is kept for what others wait for.
    const areFew = unsent.changes.size <= BULK_ENTRIES;
    if (this.sendAll(unsent.urgent, true) && !isYielding && this.sendAll(unsent.changes, areFew)) {
      if (isPaced && this.differing > SHORT_BACKLOG) this.sendFlushes();
      if (this.sendAll(unsent.backlog, false) && this.state !== 'comparing') this.sendLast();
    }
    if (pace.shouldPoll(nowMs)) this.send({ type: 'poll' });
  }

  private sendLast(): void {
    this.sendAll(this.unsent.rounds, true);
    if (this.state === 'sending') this.send({ type: 'compared' });
    this.state = 'compared';
    for (const gossip of this.afterEntries.splice(0)) this.send(gossip);
  }

  /** A collection's wave must not overtake anything, since it shows that everyone has the tombstones. */
  private sendFlushes(): void {
    for (const gossip of this.afterEntries.splice(0)) {
      const isFlush =
        gossip.type === 'wave' ? gossip.round === 0 : gossip.type === 'echo' && gossip.reached.length === 0;
      if (isFlush) this.send(gossip);
      else this.afterEntries.push(gossip);
    }
  }

  /** Sends as many of these entries as there is room for, and returns whether that was all. */
  private sendAll(keys: Set<string>, isNew: boolean): boolean {
    const { isPaced, pace } = this;
    const frameBytes = isPaced ? Math.min(FRAME_BYTES, PACKING_RATIO * pace.windowBytes) : FRAME_BYTES;
    while (keys.size > 0 && !this.full && (!isPaced || pace.hasRoom(isNew)))
      this.sendEntries(this.takeEntries(keys, frameBytes));
    return keys.size === 0;
  }

  private takeEntries(keys: Set<string>, frameBytes: number): Entry[] {
    const entries: Entry[] = [];
    let bytes = 0;
    for (const key of keys) {
      keys.delete(key);
      const entry = this.read(key);
      if (entry === undefined) continue;
      entries.push(entry);
      bytes += key.length + entry.value.length + 256;
      if (bytes >= frameBytes) break;
    }
    return entries;
  }

  private wakeAt(atMs: number): void {
    if (atMs >= (this.alarm?.atMs ?? Infinity)) return;
    this.alarm?.timer.cancel();
    const timer = this.scheduler.after(Math.ceil(atMs - this.scheduler.now()), () => {
      this.alarm = undefined;
      this.wake();
    });
    this.alarm = { atMs, timer };
  }
}
