import type { BrokerId } from '../../../topology/index.ts';
import type { Context } from '../parts.ts';
import type { QueueRecord } from '../definitions.ts';
import { isMovable } from '../roles/entities.ts';
import type { Flow } from '../flow/flow.ts';
import type { OpOf } from '../flow/ops.ts';
import { openCopy } from '../holder/copies.ts';
import { QueueState } from './queue-state.ts';
import { Extended } from './extended.ts';
import { TakeoverSync } from './takeover-sync.ts';
import { Lifetime } from './lifetime.ts';
import { Offers } from './offers.ts';
import type { ReplicationHost } from './replication.ts';
import { ProxySession, type VisitorHost } from './proxy-session.ts';

/** When two homes of a queue meet, fewer messages than this are quicker to fetch than the home is to move. */
const WORTH_MOVING_MESSAGES = 256;
/** After the catalogs have been compared, the other side's holders get this long to say what they have settled. */
const REJOIN_MS = 250;

/** A queue on its home broker, for one epoch: it stamps, dispatches, and merges the other copies in. */
export class Home implements ReplicationHost, VisitorHost {
  readonly epoch: number;
  readonly lifetime: Lifetime;
  readonly contents: QueueState;
  readonly extended: Extended | undefined;
  /** The brokers whose copies it has taken in whole. */
  readonly merged = new Set<BrokerId>();
  private readonly gathering: TakeoverSync;
  private readonly offers: Offers;
  private readonly visitors = new Map<BrokerId, ProxySession>();
  /** `cut off`: this side has no majority, and may not deliver. A promise: it has one again, and is catching up. */
  private pause: 'cut off' | Promise<void> | undefined;
  private isFedDuringAlarm = false;
  private stopped = false;

  /** `earlierUsers` are the brokers that may have its messages in hand, as far as this one knows. */
  constructor(
    private readonly context: Context,
    private readonly record: QueueRecord,
    earlierUsers: readonly BrokerId[],
    private readonly visitorsChanged: () => void,
  ) {
    const { placement } = record;
    const copy = openCopy(context.store, record);
    const earlierHolders = copy.record?.holders;
    this.epoch = placement.epoch;
    this.gathering = new TakeoverSync(context);
    this.contents = new QueueState(context, record, copy, this);
    this.extended = this.contents.settings.extended
      ? new Extended(context, record, this.contents, this)
      : undefined;
    this.offers = new Offers(
      copy,
      this.contents.replication,
      context.turns,
      () => this.contents.settings.copies,
    );
    const hasConsumers = (): boolean => this.contents.dispatcher.taps.size > 0;
    this.lifetime = new Lifetime(context, record, hasConsumers, () => this.delete());
    // A queue that has just been declared has nothing to gather.
    if (placement.epoch > 1 || earlierHolders !== undefined) {
      const others = [...(earlierHolders ?? []), ...placement.holders].filter((id) => id !== context.self);
      this.gathering.expect('copy', others);
      this.expectUsers(earlierUsers);
      // No earlier home has told this broker of the consumers, so they may be on any broker that it can't ask.
      const { mesh } = context;
      if (earlierHolders === undefined)
        this.lifetime.missing(mesh.members().flatMap(({ id }) => (mesh.reachable(id) ? [] : [id])));
    }
    this.whenInformed(() => this.updateDispatch());
  }

  /** The placement, the settings or reachability may have changed. */
  update(): void {
    this.contents.update();
    this.lifetime.noteReturns();
    this.gathering.check();
    this.updateDispatch();
    this.extended?.update();
    this.leaveIfSick();
  }

  attach(flow: Flow, attach: OpOf<'attach'>): void {
    const known = this.visitors.get(flow.peer);
    if (known?.overtook(flow, attach)) return flow.close();
    known?.onClose();
    const visitor = new ProxySession(this.context, this.contents, this, flow, attach);
    this.visitors.set(flow.peer, visitor);
    this.lifetime.arrived(flow.peer);
    this.visitorsChanged();
    if (visitor.consuming) this.usersChanged();
    this.gathering.heard('hand', flow.peer);
  }

  offered(flow: Flow, offer: OpOf<'offer'>): void {
    this.offers.add(flow, offer.held);
    this.merge(flow.peer, offer, (complete) => {
      if (complete) this.offers.release(flow, offer.held.without(this.contents.missing(offer.held)));
      else this.offers.end(flow);
    });
  }

  summarised(standby: BrokerId, summary: OpOf<'summary'>): void {
    if (!this.gathering.isOver && summary.users.length > 0) this.expectUsers(summary.users);
    this.merge(standby, summary, (complete) => {
      if (!complete) this.contents.replication.restart(standby);
    });
  }

  whenDiskHasRoom(resume: () => void, sender?: BrokerId): void {
    const { gate, resources } = this.context;
    if (resources.hasAlarm && !this.isFedDuringAlarm) {
      this.isFedDuringAlarm = true;
      this.context.reconsider(this.record.key);
    }
    gate.whenOpen(resume, this.contents.copy, sender);
  }

  get isPaused(): boolean {
    const { settings } = this.contents;
    return this.pause !== undefined || (settings.pauseInMinority && !this.context.placer.hasMajority());
  }

  hasEnoughHolders(): boolean {
    return this.context.placer.isEnough(this.contents.replication.placement, this.contents.settings);
  }

  /** The brokers that have, or have had, consumers here. Those out of reach too, or the next home would miss none. */
  users(): BrokerId[] {
    const consuming = Array.from(this.visitors.values()).filter((visitor) => visitor.consuming);
    return [...consuming.map((visitor) => visitor.flow.peer), ...this.lifetime.outOfReach()];
  }

  /** The brokers whose clients publish or consume. */
  visitingBrokers(): BrokerId[] {
    return Array.from(this.visitors.keys());
  }

  sourcesInUse(): number[] {
    return Array.from(this.visitors.values(), (visitor) => visitor.source);
  }

  whenInformed(task: () => void): void {
    this.gathering.afterwards(() => {
      if (this.stopped) return;
      if (this.extended === undefined) task();
      else this.extended.whenOpen(task);
    });
  }

  usersChanged(): void {
    this.contents.replication.tell({ type: 'users', brokers: this.users() });
  }

  left(visitor: ProxySession, hadConsumers: boolean): void {
    const { flow, consuming } = visitor;
    this.extended?.left(visitor);
    this.visitors.delete(flow.peer);
    this.visitorsChanged();
    if (hadConsumers) this.lifetime.missing([flow.peer]);
    if (consuming) this.usersChanged();
  }

  delete(): void {
    this.context.catalog.deleteQueue(this.record, this.contents.known());
    // Nothing more is accepted, or it would turn up as salvage. Answers that are on their way still get out.
    this.stop();
  }

  stop(): void {
    this.stopped = true;
    this.extended?.stop();
    for (const part of [this.lifetime, this.gathering, this.contents, this.offers, ...this.visitors.values()])
      part.stop();
  }

  private expectUsers(users: readonly BrokerId[]): void {
    this.gathering.expect('hand', users);
    this.lifetime.missing(users.filter((user) => !this.visitors.has(user)));
  }

  private updateDispatch(): void {
    if (this.stopped) return;
    const { dispatcher, settings } = this.contents;
    if (settings.pauseInMinority && !this.context.placer.hasMajority()) this.pause = 'cut off';
    else if (this.pause === 'cut off') this.rejoin();
    if (!this.gathering.isOver || this.extended?.isOpen === false) return;
    dispatcher.state = this.pause === undefined ? 'running' : 'paused';
    dispatcher.wake();
    this.lifetime.update();
  }

  /** A home that has a majority again must first learn whether that has replaced it, and what it has settled. */
  private rejoin(): void {
    const { catalog, turns } = this.context;
    const rejoining: Promise<void> = catalog
      .flush()
      .then(() => catalog.flush())
      .then(() => {
        turns.after(REJOIN_MS, () => {
          if (this.pause !== rejoining || this.stopped) return;
          this.pause = undefined;
          this.update();
        });
      });
    this.pause = rejoining;
  }

  /** During an alarm, a queue that gets messages moves to a broker that can store them, as it would from a dead one. */
  private leaveIfSick(): void {
    const { context, record } = this;
    if (!context.resources.hasAlarm) this.isFedDuringAlarm = false;
    if (this.stopped || !context.resources.hasAlarm || !context.mesh.steady || !isMovable(record)) return;
    if (!this.isFedDuringAlarm && !Array.from(this.visitors.values()).some((each) => each.awaitsConfirms))
      return;
    const successor = context.placer.successor(record);
    if (successor === undefined) return;
    if (!this.contents.settings.extended || context.placer.hasRoomFor(record, successor))
      context.placer.move(record, successor);
  }

  private merge(peer: BrokerId, copy: OpOf<'summary' | 'offer'>, done: (complete: boolean) => void): void {
    const { contents } = this;
    const { placer } = this.context;
    contents.settle(copy.settled.without(contents.copy.settled));
    contents.replication.compare(peer, copy.held);
    // This broker may be a better standby than one that has no room for the backlog.
    if (!this.record.placement.holders.every((holder) => placer.hasRoomFor(this.record, holder)))
      this.context.reconsider(this.record.key);
    const missing = contents.missing(copy.held);
    const wasHome = copy.record?.home === peer;
    const hasMost = missing.size >= WORTH_MOVING_MESSAGES && missing.size > contents.copy.held.size;
    const mayMove = placer.ordered.get(this.record) !== this.epoch;
    if (wasHome && hasMost && mayMove && placer.canHold(peer)) return placer.move(this.record, peer);
    contents.fetch(peer, missing, (complete) => {
      if (complete) this.merged.add(peer);
      done(complete);
    });
    this.gathering.heard('copy', peer);
  }
}
