import type { Op, OpOf } from '../../ops.ts';

/** The longest that a message is held, and that an acknowledgement is which nobody waits for. */
const HOLD_MS = 500;
const LAZY_MS = 1000;
/** This many messages, or ops of this size before compression, are enough for a packet. */
const HANDFUL = 5;
const PACKET_BYTES = 3000;
/** Messages are held only while they come at least this often on average. */
const STEADY_GAP_MS = 250;
/** The stream has stalled if no message comes for four average gaps, within these two times. */
const SHORTEST_STALL_MS = 5;
const LONGEST_STALL_MS = 300;
/** After a hold that gained nothing, this many messages go unheld. The number grows with each such hold in a row. */
const FIRST_PAUSE = 32;
const PAUSE_FACTOR = 8;
const LONGEST_PAUSE = 1024;
/** New credit can wait while the home still has this share of it. */
const AMPLE_CREDIT = 0.75;

interface Totals {
  messages: number;
  bytes: number;
}

/**
 * Decides how long one flow's ops may wait for others to share their packet, since a packet's headers cost more than a
 * compressed reading. In a closed loop, such as request and reply, the next message comes only after this one has
 * arrived. A hold then ends in a stall, and holding pauses.
 */
export class Holding {
  private lastMs = -Infinity;
  private meanGapMs = HOLD_MS;
  private pauseLeft = 0;
  private nextPause = FIRST_PAUSE;
  private heldMessages = 0;
  private heldBytes = 0;
  private deadlineMs = Infinity;
  private stallMs = Infinity;
  /** For each consumer at this side: the credit that the home has been sent without delay, and what it has used. */
  private credits: Map<number, { granted: Totals; latest: Totals; used: Totals }> | undefined;

  /** Notes an op that is to be sent, and returns when the flow's queue must go. */
  dueMs(op: Op, bytes: number, nowMs: number): number {
    this.heldBytes += bytes;
    const waitMs = this.patienceMs(op, nowMs);
    this.deadlineMs = Math.min(this.deadlineMs, nowMs + waitMs);
    const isFull = this.heldMessages >= HANDFUL || this.heldBytes >= PACKET_BYTES;
    return isFull ? nowMs : Math.min(this.deadlineMs, this.stallMs);
  }

  /** Called when the flow's queue is on its way. `wasHeld` is false if the latest op didn't wait. */
  released(nowMs: number, wasHeld: boolean): void {
    // A first message that leaves early, in another flow's packet, shows neither a gain nor a stall.
    const hasStalled = nowMs >= this.stallMs;
    if (wasHeld && (hasStalled || this.heldMessages > 1)) this.judge(!hasStalled);
    this.heldMessages = this.heldBytes = 0;
    this.deadlineMs = this.stallMs = Infinity;
    for (const credit of this.credits?.values() ?? []) credit.granted = credit.latest;
  }

  received(op: Op): void {
    if (op.type !== 'deliver' && op.type !== 'timed') return;
    const used = this.credits?.get(op.consumer)?.used;
    if (used === undefined) return;
    used.messages++;
    used.bytes += op.message.size;
  }

  private patienceMs(op: Op, nowMs: number): number {
    if (op.type === 'settle' || op.type === 'settleStored') return LAZY_MS;
    if (op.type === 'credit') return this.isAmple(op) ? LAZY_MS : 0;
    if (op.type === 'call' && op.request.type === 'cancel') this.credits?.delete(op.request.consumer);
    // A `got` answers a call, and a `timed` delivery has a deadline.
    if (!('message' in op) || op.type === 'got' || op.type === 'timed') return 0;
    return this.holdsMessage(nowMs) ? HOLD_MS : 0;
  }

  private holdsMessage(nowMs: number): boolean {
    const gapMs = nowMs - this.lastMs;
    this.lastMs = nowMs;
    // Messages of one turn are one arrival.
    if (gapMs > 0) this.meanGapMs += (Math.min(gapMs, 2 * HOLD_MS) - this.meanGapMs) / 4;
    if (this.pauseLeft > 0) {
      this.pauseLeft--;
      return false;
    }
    if (gapMs > HOLD_MS || this.meanGapMs > STEADY_GAP_MS) return false;
    this.heldMessages++;
    this.stallMs = nowMs + Math.min(Math.max(4 * this.meanGapMs, SHORTEST_STALL_MS), LONGEST_STALL_MS);
    return true;
  }

  private judge(hasGained: boolean): void {
    this.pauseLeft = hasGained ? 0 : this.nextPause;
    this.nextPause = hasGained ? 1 : Math.min(this.nextPause * PAUSE_FACTOR, LONGEST_PAUSE);
  }

  /** Whether the home can go on for a while without this credit. Credit that is taken back must go at once. */
  private isAmple({ consumer, messages, bytes }: OpOf<'credit'>): boolean {
    const none = (): Totals => ({ messages: 0, bytes: 0 });
    const credit = this.credits?.get(consumer) ?? { granted: none(), latest: none(), used: none() };
    (this.credits ??= new Map()).set(consumer, credit);
    credit.latest = { messages, bytes };
    const { granted, latest, used } = credit;
    const isAmpleIn = (unit: keyof Totals): boolean =>
      latest[unit] >= granted[unit] &&
      granted[unit] - used[unit] >= AMPLE_CREDIT * (latest[unit] - used[unit]);
    return isAmpleIn('messages') && isAmpleIn('bytes');
  }
}
