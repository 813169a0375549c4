import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { ReadonlyIdSet } from '../../model/index.ts';
import type { Context } from '../context.ts';
import type { QueueRecord, QueueSettings } from '../definitions.ts';
import { type Flow, IGNORE } from '../flow/flow.ts';
import type { OpOf } from '../flow/ops.ts';
import { openCopy } from '../holder/copies.ts';
import { mayRelease } from '../holder/copy-rules.ts';
import { Contents } from './contents.ts';
import { Gathering } from './gathering.ts';
import type { ReplicationHost } from './replication.ts';
import { replyOp, Visitor, type VisitorHost } from './visitor.ts';

/** When two homes of a queue meet, fewer messages than this are quicker to fetch than the home is to move. */
const WORTH_MOVING_MESSAGES = 256;
/** How long an auto-delete queue that isn't durable waits for consumers that vanished with their broker. */
const ABANDONED_MS = 30_000;
/** How often a copy that can't be released yet is looked at again. */
const RELEASE_RETRY_MS = 1000;

/** What a broker knows of a queue's past when it becomes its home. */
export interface Inheritance {
  /** The brokers that may have its messages in hand. */
  readonly users: readonly BrokerId[];
  readonly usersChanged: () => void;
}

/** A queue on its home broker, for one epoch: it stamps, dispatches, and merges the other copies in. */
export class Home implements ReplicationHost, VisitorHost {
  readonly epoch: number;
  private settings: QueueSettings;
  private readonly contents: Contents;
  private readonly gathering: Gathering;
  private readonly visitors = new Map<BrokerId, Visitor>();
  private readonly offers = new Set<Flow>();
  /** Brokers that had consumers when they were lost, and may have them still. */
  private readonly absent = new Set<BrokerId>();
  private abandonedTimer: Timer | undefined;
  private stopped = false;

  constructor(
    private readonly context: Context,
    private readonly record: QueueRecord,
    private readonly inheritance: Inheritance,
  ) {
    const { placement } = record;
    const copy = openCopy(context.store, record);
    const earlier = [...(copy.record?.holders ?? []), ...placement.holders];
    this.epoch = placement.epoch;
    this.settings = context.settingsOf(record.definition);
    this.gathering = new Gathering(context);
    this.contents = new Contents(context, copy, placement, this);
    // A queue that has just been declared has nothing to gather.
    if (placement.epoch > 1 || earlier.length > placement.holders.length) {
      this.gathering.expect(
        'copy',
        earlier.filter((holder) => holder !== context.self),
      );
      this.expectUsers(inheritance.users);
      this.awaitConsumers();
    }
    this.gathering.afterwards(() => this.updateDispatch());
  }

  /** The placement, the definition or reachability may have changed. */
  update(): void {
    this.settings = this.context.settingsOf(this.record.definition);
    this.contents.replication.update(this.record.placement);
    this.gathering.check();
    this.updateDispatch();
  }

  attach(flow: Flow, attach: OpOf<'attach'>): void {
    this.visitors.get(flow.peer)?.onClose();
    const visitor = new Visitor(this.context, this.contents, this, flow, attach);
    this.visitors.set(flow.peer, visitor);
    this.absent.delete(flow.peer);
    this.inheritance.usersChanged();
    if (visitor.consuming) this.startedConsuming();
    this.gathering.heard('hand', flow.peer);
  }

  inspect(flow: Flow): void {
    this.whenInformed(() => {
      flow.send(replyOp(0, this.contents.status()));
      flow.close();
    });
  }

  /** Merges in the copy of a broker that is no holder, and releases it once the holders have it all. */
  offered(flow: Flow, offer: OpOf<'offer'>): void {
    this.offers.add(flow);
    flow.handler = { ...IGNORE, onClose: () => this.offers.delete(flow) };
    this.merge(flow.peer, offer, (complete) => {
      if (complete) this.release(flow, offer.held.without(this.contents.missing(offer.held)));
      else this.endOffer(flow);
    });
  }

  summarised(standby: BrokerId, summary: OpOf<'summary'>): void {
    this.expectUsers(summary.users);
    this.merge(standby, summary, (complete) => {
      if (!complete) this.contents.replication.restart(standby);
    });
  }

  hasEnoughHolders(): boolean {
    return this.context.placer.isEnough(this.contents.replication.placement, this.settings);
  }

  /** The brokers that have, or have had, consumers here. */
  users(): BrokerId[] {
    return Array.from(this.visitors.values())
      .filter((visitor) => visitor.consuming)
      .map((visitor) => visitor.flow.peer);
  }

  /** The brokers whose clients publish or consume. */
  visitingBrokers(): BrokerId[] {
    return Array.from(this.visitors.keys());
  }

  whenInformed(task: () => void): void {
    this.gathering.afterwards(() => {
      if (!this.stopped) task();
    });
  }

  startedConsuming(): void {
    this.contents.replication.tell({ type: 'users', brokers: this.users() });
  }

  cancelled(): void {
    const { autoDelete, durable } = this.record.definition;
    if (!autoDelete || this.contents.dispatcher.taps.size > 0) return;
    // Suspicion deletes nothing durable: a broker that is out of reach may still have its consumers.
    const doubt = Array.from(this.absent).some((broker) => this.mayStillConsume(broker));
    if (!durable || !doubt) this.delete();
  }

  left(visitor: Visitor, hadConsumers: boolean): void {
    this.visitors.delete(visitor.flow.peer);
    this.inheritance.usersChanged();
    if (visitor.consuming) this.startedConsuming();
    if (!hadConsumers) return;
    this.absent.add(visitor.flow.peer);
    this.awaitConsumers();
  }

  delete(): void {
    this.context.catalog.deleteQueue(this.record, this.contents.known());
    // Nothing more is accepted, or it would turn up as salvage. Answers that are on their way still get out.
    this.stop();
  }

  stop(): void {
    this.stopped = true;
    this.abandonedTimer?.cancel();
    this.gathering.stop();
    this.contents.stop();
    for (const visitor of this.visitors.values()) visitor.stop();
    for (const flow of this.offers) flow.close();
  }

  private mayStillConsume(broker: BrokerId): boolean {
    return this.context.mesh.member(broker) !== undefined && !this.context.mesh.reachable(broker);
  }

  private expectUsers(users: readonly BrokerId[]): void {
    if (this.gathering.isOver) return;
    this.gathering.expect('hand', users);
    for (const user of users) if (!this.visitors.has(user)) this.absent.add(user);
  }

  private updateDispatch(): void {
    if (this.stopped || !this.gathering.isOver) return;
    const { dispatcher } = this.contents;
    dispatcher.state =
      this.settings.pauseInMinority && !this.context.placer.hasMajority() ? 'paused' : 'running';
    dispatcher.wake();
  }

  private awaitConsumers(): void {
    const { autoDelete, durable, owner } = this.record.definition;
    if (!autoDelete || durable || owner !== undefined) return;
    this.abandonedTimer?.cancel();
    this.abandonedTimer = this.context.turns.after(ABANDONED_MS, () => this.cancelled());
  }

  private merge(peer: BrokerId, copy: OpOf<'summary' | 'offer'>, done: (complete: boolean) => void): void {
    const { contents } = this;
    contents.settle(copy.settled.without(contents.copy.settled));
    const missing = contents.missing(copy.held);
    const wasHome = copy.record?.home === peer;
    const hasMost = missing.size >= WORTH_MOVING_MESSAGES && missing.size > contents.copy.held.size;
    if (wasHome && hasMost && this.context.placer.canHold(peer))
      return this.context.placer.move(this.record, peer);
    contents.fetch(peer, missing, done);
    this.gathering.heard('copy', peer);
  }

  private release(flow: Flow, ids: ReadonlyIdSet): void {
    const { replication } = this.contents;
    replication.whenWhole(() => {
      const { placement } = replication;
      if (!this.offers.has(flow)) return;
      if (placement.holders.includes(flow.peer)) return this.endOffer(flow);
      if (mayRelease(placement, this.settings.copies)) {
        flow.send({ type: 'release', placement, ids });
        return this.endOffer(flow);
      }
      flow.send({ type: 'taken' });
      this.context.turns.after(RELEASE_RETRY_MS, () => this.release(flow, ids));
    });
  }

  private endOffer(flow: Flow): void {
    this.offers.delete(flow);
    flow.close();
  }
}
