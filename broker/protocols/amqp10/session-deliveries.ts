/**
 * Sends a 1.0 session's deliveries. It cuts them into frames, paces those by the client's window and by the socket, and
 * keeps each delivery until the client settles it.
 */
import { Deque } from '../../../runtime/index.ts';
import { type AckDeadlines, UnackedBudget } from '../../core/index.ts';
import type { Delivery } from '../../federation/index.ts';
import { MAX_UNSETTLED } from './limits.ts';
import type { Action } from './outcomes.ts';
import { type Output, TRANSFER_OVERHEAD_BYTES } from './output.ts';

/** The link that a delivery goes over. */
export interface Sender {
  readonly handle: number;
  readonly queue: string;
  readonly presettled: boolean;
  /** What happens to a delivery that the client settles without an outcome. */
  readonly defaultAction: Action;
  /** Called when there is room for deliveries again, or when all of them have been written. */
  wake(): void;
}

class Outgoing {
  /** The id is set when the first frame is sent: ids must have no gaps, and a delivery may be dropped before that. */
  id = -1;
  readonly handle: number;
  readonly settled: boolean;

  constructor(
    readonly sender: Sender,
    readonly delivery: Delivery,
    /** What is still to be written. */
    readonly pieces: Buffer[],
    public bytesLeft: number,
    readonly sinceTick: number,
  ) {
    this.handle = sender.handle;
    this.settled = sender.presettled;
  }

  get queue(): string {
    return this.sender.queue;
  }
}

export class SessionDeliveries {
  readonly senders = new Set<Sender>();
  nextTransferId: number;
  budget = new UnackedBudget();
  deadlines: AckDeadlines<Outgoing> | undefined = undefined;
  private nextDeliveryId: number;
  private readonly waiting = new Deque<Outgoing>();
  private readonly unsettled = new Map<number, Outgoing>();
  /** Whether a sender may be waiting for room. */
  private wanted = false;
  private isShut = false;
  private readonly wakeForBudget = (): void => this.output.beforeFlush(() => this.useRoom());

  constructor(
    private readonly output: Output,
    private readonly channel: number,
    private readonly maxFrameBytes: number,
    /** How many more transfer frames the client's session accepts. */
    private window: number,
    private readonly firstId = 0,
  ) {
    this.nextTransferId = firstId;
    this.nextDeliveryId = firstId;
  }

  /** How many deliveries can be sent now, at most `wanted`. If that is fewer, the senders are woken later. */
  room(wanted: number): number {
    const blocked = this.waiting.length > 0 || this.output.full;
    const { size } = this.unsettled;
    const room =
      blocked || this.isShut
        ? 0
        : Math.min(this.window, MAX_UNSETTLED - size, this.budget.room(size, this.wakeForBudget));
    if (room < wanted) this.wanted = true;
    return Math.max(0, Math.min(room, wanted));
  }

  /** Whether all deliveries are written. If not, the senders are woken when they are. */
  caughtUp(): boolean {
    if (this.waiting.length > 0) this.wanted = true;
    return this.waiting.length === 0;
  }

  send(sender: Sender, delivery: Delivery, pieces: Buffer[], bytes: number): void {
    const sinceTick = sender.presettled ? 0 : (this.deadlines?.stamp(sender.queue) ?? 0);
    const outgoing = new Outgoing(sender, delivery, pieces, bytes, sinceTick);
    delivery.forgetMessage?.();
    if (this.waiting.length === 0 && this.write(outgoing)) this.written(outgoing);
    else this.waiting.push(outgoing);
  }

  /** The deliveries that need an outcome, oldest first. One that the client's window holds back counts too. */
  *awaited(): Generator<Outgoing> {
    yield* this.unsettled.values();
    for (const outgoing of this.waiting) if (outgoing.id < 0 && !outgoing.settled) yield outgoing;
  }

  /** Applies a flow frame's window. The id is absent until the client has seen `begin`. Call `useRoom` afterwards. */
  setWindow(nextIncomingId: number | undefined, incomingWindow: number): void {
    if (this.isShut) return;
    const inFlight = (this.nextTransferId - (nextIncomingId ?? this.firstId)) >>> 0;
    this.window = Math.max(0, incomingWindow - inFlight);
  }

  useRoom(): void {
    for (let next = this.waiting.at(0); next !== undefined; next = this.waiting.at(0)) {
      if (!this.write(next)) return;
      this.waiting.shift();
      this.written(next);
    }
    if (!this.wanted) return;
    this.wanted = false;
    // The first sender moves to the back, so that a busy link can't take all the room each time.
    const senders = [...this.senders];
    const [first] = senders;
    if (first !== undefined && this.senders.delete(first)) this.senders.add(first);
    for (const sender of senders) sender.wake();
  }

  /** Settles a range of ids, which may wrap. The range may be huge, so the shorter of it and `unsettled` is walked. */
  settle(first: number, last: number, action: Action | undefined): void {
    const span = (last - first) >>> 0;
    if (span < this.unsettled.size) {
      for (let step = 0; step <= span; step++) this.settleOne((first + step) >>> 0, action);
    } else {
      // The ids are copied first, since settling one delivery may bring new ones at once.
      for (const id of Array.from(this.unsettled.keys())) {
        if ((id - first) >>> 0 <= span) this.settleOne(id, action);
      }
    }
    if (this.wanted) this.useRoom();
  }

  /** Stops all writing, because the session or its socket has ended. */
  shut(): void {
    this.isShut = true;
    this.window = 0;
    this.budget.forget(this.wakeForBudget);
  }

  /** Requeues all that a link holds, sent or not. */
  drop(sender: Sender): void {
    this.senders.delete(sender);
    const held: Outgoing[] = [];
    for (const outgoing of this.unsettled.values()) if (outgoing.sender === sender) held.push(outgoing);
    for (const outgoing of held) this.unsettled.delete(outgoing.id);
    this.budget.giveBack(held.length);
    for (const outgoing of this.waiting.drain()) {
      if (outgoing.sender !== sender) this.waiting.push(outgoing);
      else if (outgoing.id < 0 || outgoing.settled) held.push(outgoing);
    }
    for (const { delivery } of held) delivery.requeue();
  }

  private settleOne(id: number, action: Action | undefined): void {
    const outgoing = this.unsettled.get(id);
    if (outgoing === undefined) return;
    this.unsettled.delete(id);
    this.budget.giveBack(1);
    outgoing.delivery[action ?? outgoing.sender.defaultAction]();
  }

  /** Writes as many frames as there is room for, and says whether that was all of them. */
  private write(outgoing: Outgoing): boolean {
    while (outgoing.bytesLeft > 0) {
      if (this.window === 0 || this.output.full) return false;
      if (outgoing.id < 0) this.number(outgoing);
      const bytes = Math.min(outgoing.bytesLeft, this.maxFrameBytes - TRANSFER_OVERHEAD_BYTES);
      outgoing.bytesLeft -= bytes;
      this.output.transfer(this.channel, outgoing, bytes, outgoing.bytesLeft > 0);
      this.writePayload(outgoing.pieces, bytes);
      this.window--;
      this.nextTransferId = (this.nextTransferId + 1) >>> 0;
    }
    return true;
  }

  private number(outgoing: Outgoing): void {
    outgoing.id = this.nextDeliveryId;
    this.nextDeliveryId = (this.nextDeliveryId + 1) >>> 0;
    if (outgoing.settled) return;
    this.unsettled.set(outgoing.id, outgoing);
    this.budget.take();
  }

  private writePayload(pieces: Buffer[], bytes: number): void {
    let left = bytes;
    for (let piece = pieces[0]; piece !== undefined && left > 0; piece = pieces[0]) {
      if (piece.length <= left) pieces.shift();
      else pieces[0] = piece.subarray(left);
      this.output.raw(piece.length <= left ? piece : piece.subarray(0, left));
      left -= piece.length;
    }
  }

  private written(outgoing: Outgoing): void {
    if (outgoing.settled) outgoing.delivery.ack();
  }
}
