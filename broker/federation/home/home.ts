import type { BrokerId } from '../../../topology/index.ts';
import type { Needs } from '../parts.ts';
import type { ReadonlyIdSet } from '../../model/index.ts';
import { isMovable, isOutbox, type QueueRecord } from '../definitions.ts';
import type { Flow, OpOf } from '../flow/index.ts';
import { openCopy } from '../holder/index.ts';
import { QueueState, type StateParts } from './queue-state.ts';
import { ExtensionHost } from './extension-host.ts';
import { TakeoverSync } from './takeover-sync.ts';
import { FarCopies } from './far-copies.ts';
import { type ForwardHost, ForwardSession } from './forward-session.ts';
import { Forwarder } from './forwarder.ts';
import { Lifetime } from './lifetime.ts';
import { Offers } from './offers.ts';
import type { OutboxBounds } from './outbox-bounds.ts';
import type { ReplicationHost } from './replication.ts';
import { ProxySession, type SessionHost } from './proxy-session.ts';

export type HomeParts = StateParts &
  Needs<'catalog' | 'gaps' | 'homing' | 'log' | 'recheck'> & { readonly bounds: OutboxBounds };

/**
 * When two homes meet, the winner hands the queue over if the loser has most of the messages and at least this many.
 * Fewer are quicker to fetch.
 */
const WORTH_MOVING_MESSAGES = 256;
/** After the catalogs have been compared, the other side's holders get this long to say what they have settled. */
const REJOIN_MS = 250;
const IDLE_MS = 5000;

/**
 * A queue on its home broker, for one epoch. It ties together the queue's state, the sessions of the proxies that use
 * it, and the copies that standbys and donors report, and decides when delivery may start or must pause.
 */
export class Home implements ReplicationHost, SessionHost, ForwardHost {
  readonly epoch: number;
  readonly lifetime: Lifetime;
  readonly state: QueueState;
  readonly extensionHost: ExtensionHost | undefined;
  readonly forwarder: Forwarder | undefined;
  /** The brokers whose copies this home has merged completely. */
  readonly merged = new Set<BrokerId>();
  private readonly takeoverSync: TakeoverSync;
  private readonly offers: Offers;
  private readonly sessions = new Map<BrokerId, ProxySession>();
  private readonly farCopies: FarCopies;
  private forwardSessions: readonly ForwardSession[] = [];
  /** `cut off` while this side has no majority and may not deliver. A promise while it catches up afterwards. */
  private pause: 'cut off' | Promise<void> | undefined;
  private hasPublishDuringAlarm = false;
  private stopped = false;

  /** `earlierClientBrokers` are the brokers that may have unacknowledged deliveries from an earlier home. */
  constructor(
    private readonly parts: HomeParts,
    private readonly record: QueueRecord,
    earlierClientBrokers: readonly BrokerId[],
    private readonly sessionsChanged: () => void,
  ) {
    const { placement } = record;
    const copy = openCopy(parts.store, record);
    const earlierHolders = copy.record?.holders;
    this.epoch = placement.epoch;
    parts.gaps.reset(record);
    this.takeoverSync = new TakeoverSync(parts);
    this.state = new QueueState(parts, record, copy, this);
    this.extensionHost = this.state.settings.extended
      ? new ExtensionHost(parts, record, this.state, this)
      : undefined;
    this.forwarder = isOutbox(record) ? new Forwarder(parts, record, this.state) : undefined;
    this.farCopies = new FarCopies(parts, record, this.state);
    this.offers = new Offers(copy, this.state.replication, parts.scheduler, () => this.state.settings.copies);
    const hasConsumers = (): boolean => this.state.dispatcher.subscribers.size > 0;
    this.lifetime = new Lifetime(parts, record, hasConsumers, () => this.delete());
    // A queue that has just been declared has no other copies or deliveries to wait for.
    if (placement.epoch > 1 || earlierHolders !== undefined) {
      const others = [...(earlierHolders ?? []), ...placement.holders].filter((id) => id !== parts.self);
      this.takeoverSync.expect('copy', others);
      this.expectClientBrokers(earlierClientBrokers);
      // No earlier home has told this broker of the consumers, so they may be on any broker that it can't ask.
      const { mesh } = parts;
      if (earlierHolders === undefined)
        this.lifetime.missing(mesh.members().flatMap(({ id }) => (mesh.reachable(id) ? [] : [id])));
    }
    this.whenInformed(() => this.updateDispatch());
  }

  /** Called when the placement, the settings or the reachable brokers may have changed. */
  update(): void {
    this.state.update();
    this.lifetime.noteReturns();
    this.takeoverSync.check();
    this.updateDispatch();
    this.extensionHost?.update();
    this.farCopies.update();
    for (const session of this.forwardSessions) session.update();
    this.leaveIfAlarmed();
  }

  attach(flow: Flow, attach: OpOf<'attach'>): void {
    const known = this.sessions.get(flow.peer);
    if (known?.overtook(flow, attach)) return flow.close();
    known?.onClose();
    const session = new ProxySession(this.parts, this.state, this, flow, attach);
    this.sessions.set(flow.peer, session);
    this.lifetime.arrived(flow.peer);
    this.sessionsChanged();
    if (session.consuming) this.clientBrokersChanged();
    this.takeoverSync.heard('unacked', flow.peer);
  }

  forwarded(flow: Flow, { ids }: OpOf<'forward'>): void {
    const session = new ForwardSession(this.parts, this.state, this, flow, () => {
      this.forwardSessions = this.forwardSessions.filter((other) => other !== session);
    });
    this.forwardSessions = [...this.forwardSessions, session];
    this.whenInformed(() => session.start(ids));
  }

  offered(flow: Flow, offer: OpOf<'offer'>): void {
    if (this.parts.mesh.isFar(flow.peer)) this.farCopies.update(true);
    this.offers.add(flow, offer.held);
    this.merge(flow.peer, offer, (complete) => {
      if (complete) this.offers.release(flow, offer.held.without(this.state.missing(offer.held)));
      else this.offers.end(flow);
    });
  }

  summarised(standby: BrokerId, summary: OpOf<'summary'>): void {
    if (!this.takeoverSync.isOver && summary.clientBrokers.length > 0)
      this.expectClientBrokers(summary.clientBrokers);
    this.merge(standby, summary, (complete) => {
      if (!complete) this.state.replication.restart(standby);
    });
  }

  caughtUp(standby: BrokerId): void {
    this.parts.gaps.copied(this.record, standby, Infinity);
  }

  whenDiskHasRoom(resume: () => void, sender?: BrokerId): void {
    const { gate, resources } = this.parts;
    if (resources.hasAlarm && !this.hasPublishDuringAlarm) {
      this.hasPublishDuringAlarm = true;
      this.parts.recheck.emit(this.record.key);
    }
    const pass = (): void => gate.whenOpen(resume, this.state.copy, sender);
    if (this.forwarder === undefined) pass();
    else this.parts.bounds.whenRoom(this.record, this.state, pass);
  }

  settled(ids: ReadonlyIdSet): void {
    for (const session of this.forwardSessions) session.settled(ids);
  }

  discarded(ids: ReadonlyIdSet): void {
    this.forwarder?.discarded(ids);
  }

  isComplete(): boolean {
    return this.farCopies.isComplete;
  }

  farBacklogWaitMs(): number {
    return this.farCopies.backlogWaitMs;
  }

  /** Whether no client has consumed from it lately. */
  get isIdle(): boolean {
    const { unacknowledged, consumers } = this.state.status();
    return unacknowledged + consumers === 0 && this.lifetime.unusedMs >= IDLE_MS;
  }

  get isAttached(): boolean {
    return this.sessions.size > 0;
  }

  get awaitsConfirms(): boolean {
    for (const session of this.sessions.values()) if (session.awaitsConfirms) return true;
    return false;
  }

  get isPaused(): boolean {
    const { settings } = this.state;
    return this.pause !== undefined || (settings.pauseInMinority && !this.parts.placer.hasMajority());
  }

  hasEnoughHolders(hasMessages: boolean): boolean {
    const { replication, settings } = this.state;
    // An extension's settles are part of its state, and as important as its messages.
    return this.parts.placer.isEnough(
      this.record,
      replication.placement,
      settings,
      hasMessages || this.extensionHost !== undefined,
    );
  }

  /** The brokers that may have unacknowledged deliveries, including unreachable ones, for the next home to wait for. */
  clientBrokers(): BrokerId[] {
    const consuming = Array.from(this.sessions.values()).filter((session) => session.consuming);
    return [...consuming.map((session) => session.flow.peer), ...this.lifetime.outOfReach()];
  }

  /** The brokers whose clients publish or consume. */
  attachedBrokers(): BrokerId[] {
    return Array.from(this.sessions.keys());
  }

  sourcesInUse(): number[] {
    const forwarded = this.forwardSessions.flatMap(({ sources }) => [...sources]);
    return [...Array.from(this.sessions.values(), (session) => session.source), ...forwarded];
  }

  whenInformed(task: () => void): void {
    this.takeoverSync.afterwards(() => {
      if (this.stopped) return;
      if (this.extensionHost === undefined) task();
      else this.extensionHost.whenOpen(task);
    });
  }

  clientBrokersChanged(): void {
    this.state.replication.tell({ type: 'clientBrokers', brokers: this.clientBrokers() });
  }

  left(session: ProxySession, hadConsumers: boolean): void {
    const { flow, consuming } = session;
    this.extensionHost?.left(session);
    this.sessions.delete(flow.peer);
    this.sessionsChanged();
    if (hadConsumers) this.lifetime.missing([flow.peer]);
    if (consuming) this.clientBrokersChanged();
  }

  delete(): void {
    this.parts.catalog.deleteQueue(this.record, this.state.known());
    // Stop at once: a publish that was accepted now would have to be salvaged. Answers already sent still get out.
    this.stop();
  }

  stop(): void {
    this.stopped = true;
    this.extensionHost?.stop();
    this.forwarder?.stop();
    this.parts.bounds.remove(this.state);
    for (const part of [this.farCopies, ...this.forwardSessions]) part.stop();
    for (const part of [this.lifetime, this.takeoverSync, this.state, this.offers, ...this.sessions.values()])
      part.stop();
  }

  private expectClientBrokers(clientBrokers: readonly BrokerId[]): void {
    this.takeoverSync.expect('unacked', clientBrokers);
    this.lifetime.missing(clientBrokers.filter((user) => !this.sessions.has(user)));
  }

  private updateDispatch(): void {
    if (this.stopped) return;
    const { dispatcher, settings } = this.state;
    if (settings.pauseInMinority && !this.parts.placer.hasMajority()) this.pause = 'cut off';
    else if (this.pause === 'cut off') this.rejoin();
    if (!this.takeoverSync.isOver || this.extensionHost?.isOpen === false) return;
    dispatcher.mode = this.pause === undefined ? 'running' : 'paused';
    dispatcher.wake();
    this.lifetime.update();
    this.forwarder?.update();
  }

  /** A home that has a majority again must first learn whether that has replaced it, and what it has settled. */
  private rejoin(): void {
    const { catalog, scheduler } = this.parts;
    const rejoining: Promise<void> = catalog
      .flushFar()
      .then(() => catalog.flushFar())
      .then(() => {
        scheduler.after(REJOIN_MS, () => {
          if (this.pause !== rejoining || this.stopped) return;
          this.pause = undefined;
          this.update();
        });
      });
    this.pause = rejoining;
  }

  /** During an alarm, moves a queue that is being published to, as recovery would move it from a dead broker. */
  private leaveIfAlarmed(): void {
    const { parts, record } = this;
    if (!parts.resources.hasAlarm) this.hasPublishDuringAlarm = false;
    if (this.stopped || !parts.resources.hasAlarm || !parts.mesh.steady || !isMovable(record)) return;
    if (!this.hasPublishDuringAlarm && !this.awaitsConfirms) return;
    const successor = parts.placer.successor(record);
    if (successor === undefined) return;
    if (!this.state.settings.extended || parts.placer.hasRoomFor(record, successor))
      parts.placer.move(record, successor);
  }

  private merge(peer: BrokerId, copy: OpOf<'summary' | 'offer'>, done: (complete: boolean) => void): void {
    const { state } = this;
    const { homing, mesh, placer } = this.parts;
    state.settle(copy.settled.without(state.copy.settled));
    this.parts.gaps.compare(this.record, peer, copy.held);
    // The peer may be a better standby than a present one that has no room for the backlog.
    if (!this.record.placement.holders.every((holder) => placer.hasRoomFor(this.record, holder)))
      this.parts.recheck.emit(this.record.key);
    const missing = state.missing(copy.held);
    const wasHome = copy.record?.home === peer;
    const hasMost = missing.size >= WORTH_MOVING_MESSAGES && missing.size > state.copy.held.size;
    const mayMove = placer.ordered.get(this.record) !== this.epoch;
    const isBetter = mesh.isFar(peer)
      ? homing.shouldYieldTo(this.record, peer)
      : hasMost && mayMove && placer.canHold(peer);
    if (wasHome && isBetter) return placer.move(this.record, peer);
    state.fetch(peer, missing, (complete) => {
      if (complete) this.merged.add(peer);
      done(complete);
    });
    this.takeoverSync.heard('copy', peer);
  }
}
