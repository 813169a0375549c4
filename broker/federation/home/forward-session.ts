import type { BrokerId } from '../../../topology/index.ts';
import { IdSet, type ReadonlyIdSet } from '../../model/index.ts';
import type { Flow, FlowHandler, Op, OpOf } from '../flow/index.ts';
import type { Needs } from '../parts.ts';
import type { QueueState } from './queue-state.ts';

type Parts = Needs<'scheduler' | 'windowShare'>;

/** How far a forwarder may be ahead of this broker's disk. The link's own window is usually far smaller. */
const WINDOW_MESSAGES = 16_384;
const WINDOW_BYTES = 8 * 1024 * 1024;

export interface ForwardHost {
  whenDiskHasRoom(resume: () => void, sender: BrokerId): void;
  /** Whether the queue has all its copies at this site. */
  isComplete(): boolean;
}

/**
 * The home's session with an outbox, or with a mobile broker that brings an outbox's messages. They were confirmed on
 * `copies` disks, so the sender keeps each until as many have it here, or until it is settled. A site that has too few
 * brokers therefore needs no far standby for them: the outbox is the missing copy.
 */
export class ForwardSession implements FlowHandler {
  readonly sources = new Set<number>();
  /** The ids that are here, and that the sender still has to keep. */
  private readonly kept = new IdSet();
  /** The ids that have come in this turn. */
  private fresh = new IdSet();
  private released = new IdSet();
  private readonly taken = { messages: 0, bytes: 0 };
  private granted = { messages: 0, bytes: 0 };
  private isCopying = false;
  private readonly storeSoon: () => void;
  private readonly tellSoon: () => void;

  constructor(
    private readonly parts: Parts,
    private readonly state: QueueState,
    private readonly host: ForwardHost,
    private readonly flow: Flow,
    readonly onClose: () => void,
  ) {
    this.storeSoon = parts.scheduler.batch(() => this.store());
    this.tellSoon = parts.scheduler.batch(() => {
      flow.send({ type: 'settleStored', ids: this.released });
      this.released = new IdSet();
    });
    flow.handler = this;
  }

  /** Answers the opening. Call it once the home knows what the queue holds. */
  start(waiting: ReadonlyIdSet): void {
    const ids = waiting.without(this.state.missing(waiting));
    this.flow.send({ type: 'known', ids });
    this.kept.addAll(ids);
    if (!this.host.isComplete())
      this.state.replication.keptElsewhere.addAll(ids.intersect(this.state.copy.held));
    this.settled(this.state.copy.settled);
    this.update();
    this.storeSoon();
  }

  onOp(op: Op): void {
    if (op.type === 'carry') this.carry(op);
    else if (op.type === 'settle') this.state.settle(this.state.missing(op.ids));
    else if (op.type === 'mark') this.flow.send({ type: 'more' });
  }

  /** Called after the queue has settled these ids. */
  settled(ids: ReadonlyIdSet): void {
    if (this.kept.size === 0) return;
    const over = this.kept.intersect(ids);
    this.kept.removeAll(over);
    this.release(over);
  }

  /** Releases what the sender was keeping, once the site has all its copies again and those have caught up. */
  update(): void {
    if (this.isCopying || this.kept.size === 0 || !this.host.isComplete()) return;
    const ids = this.kept.clone();
    this.isCopying = true;
    this.state.replication.copyKept();
    this.state.replication.whenWhole(() => {
      this.isCopying = false;
      if (this.host.isComplete()) this.settled(ids);
      this.update();
    });
  }

  stop(): void {
    this.flow.close();
  }

  private carry({ source, counter, ageMs, again, message }: OpOf<'carry'>): void {
    const { state } = this;
    const isComplete = this.host.isComplete();
    const isCovered = state.accept(source, { type: 'publish', counter, ageMs, again, message }, !isComplete);
    if (!isCovered || !state.copy.held.has(source, counter)) this.release(IdSet.of(source, counter));
    else (isComplete ? this.fresh : this.kept).add(source, counter);
    this.sources.add(source);
    this.taken.messages++;
    this.taken.bytes += message.size;
    this.storeSoon();
  }

  private store(): void {
    const { fresh: ids, state, host } = this;
    const taken = { ...this.taken };
    this.fresh = new IdSet();
    const stored = (): void => {
      if (host.isComplete()) return this.release(ids);
      this.kept.addAll(ids);
      this.settled(state.copy.settled);
    };
    host.whenDiskHasRoom(() => {
      this.grant(taken.messages, taken.bytes);
      if (ids.size > 0) state.whenStored(stored);
    }, this.flow.peer);
  }

  /** Renews the credit in large steps, since each renewal costs the link a few bytes. */
  private grant(takenMessages: number, takenBytes: number): void {
    const windowBytes = Math.ceil(WINDOW_BYTES * this.parts.windowShare);
    const [messages, bytes] = [takenMessages + WINDOW_MESSAGES, takenBytes + windowBytes];
    const { granted } = this;
    if (messages - granted.messages < WINDOW_MESSAGES / 4 && bytes - granted.bytes < windowBytes / 4) return;
    this.granted = { messages, bytes };
    this.flow.send({ type: 'credit', consumer: 0, messages, bytes });
  }

  private release(ids: ReadonlyIdSet): void {
    if (ids.size === 0) return;
    if (this.released.size === 0) this.tellSoon();
    this.released.addAll(ids);
  }
}
