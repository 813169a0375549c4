import type { QueueRules } from '../api.ts';
import { isOutbox, isQueue, type QueueRecord } from '../definitions.ts';
import type { QueueProxies } from '../proxy/index.ts';
import { type Flow, IGNORE, type Op } from '../flow/index.ts';
import { serveFetch } from '../holder/index.ts';
import { Salvage } from './salvage.ts';
import { MessageCounts, OutboxBounds } from '../home/index.ts';
import { OutboxWatch } from './outbox-watch.ts';
import { isFerried, isOpening, type Opening, Role, type RoleHost, type RoleParts } from './role.ts';
import { holdAtBarrier } from '../barrier.ts';
import { Rank, Worklist } from './worklist.ts';

/** The rules come later, with `start`. */
type Parts = Omit<RoleParts, 'rules' | 'bounds'>;

/** Reconciles this broker's roles and proxies with the catalog, and hands each incoming flow to its queue's role. */
export class Roles implements RoleHost {
  readonly retired = new MessageCounts();
  readonly outboxWatch: OutboxWatch;
  private readonly roles = new Map<string, Role>();
  private readonly salvages = new Map<string, Salvage>();
  /**
   * Incoming flows for a placement that this broker doesn't know yet. They wait until it does, or the opener gives up.
   */
  private readonly parked = new Map<string, Map<Flow, Opening>>();
  private readonly due: Worklist;
  private view = '';
  /** What the roles need. Undefined before `start` and after `stop`, when no role is changed. */
  private roleParts: RoleParts | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly proxies: QueueProxies,
    readonly entitiesChanged: () => void,
  ) {
    this.due = new Worklist(parts.scheduler);
    this.outboxWatch = new OutboxWatch(parts);
    parts.recheck.on((key) => this.reconsider(key));
  }

  get(key: string): Role | undefined {
    return this.roles.get(key);
  }

  all(): Iterable<Role> {
    return this.roles.values();
  }

  /** Call this only once the catalog has caught up: a restarted home must first learn whether it has been replaced. */
  start(rules: QueueRules): void {
    const roleParts = { ...this.parts, rules, bounds: new OutboxBounds(this.parts) };
    this.roleParts = roleParts;
    this.due.setWork((key) => this.update(key, roleParts));
    for (const key of this.parts.store.copies.keys()) this.reconsider(key);
    this.reconsiderAll(true);
  }

  stop(): void {
    this.roleParts = undefined;
    this.due.setWork(undefined);
    for (const role of this.roles.values()) role.stop();
    for (const salvage of this.salvages.values()) salvage.stop();
  }

  reconsider(key: string): void {
    this.due.add(key, this.rankOf(key));
  }

  /** How soon this broker's clients, and those of a home here, need the entity looked at. */
  rankOf(key: string, latest: Rank = Rank.idle): Rank {
    const proxy = this.proxies.get(key);
    const home = this.roles.get(key)?.home;
    if (proxy?.isActive || home?.awaitsConfirms) return Rank.busy;
    return proxy?.isBusy || home?.isAttached ? Rank.used : latest;
  }

  /** Schedules an update of every entity that concerns this broker, as when the reachable brokers have changed. */
  reconsiderAll(haveSettingsChanged = false): void {
    const { catalog, placer, self } = this.parts;
    // Most changes of the mesh are new distances, which can't concern the many queues that are dormant.
    const view = placer.view();
    const isNews = view !== this.view || haveSettingsChanged;
    this.view = view;
    for (const [key, role] of this.roles) if (isNews || role.dormantUnder === undefined) this.reconsider(key);
    for (const { key } of isNews ? catalog.homedAt(self) : []) if (!this.roles.has(key)) this.reconsider(key);
    for (const queue of isNews ? catalog.queues.all() : [])
      if (this.isOrphan(queue)) this.reconsider(queue.key);
    for (const { key } of catalog.outboxes.all()) this.reconsider(key);
    this.parts.scheduler.soon(() => this.proxies.followAll());
  }

  accept(flow: Flow, first: Op): void {
    if (first.type === 'barrier')
      return holdAtBarrier(this.parts.scheduler, this.roleParts?.rules, flow, first);
    if (first.type === 'fetch') {
      const record = this.roles.get(first.key)?.record;
      return serveFetch(
        this.parts,
        flow,
        first,
        (bytes) => record && this.parts.gaps.copied(record, flow.peer, bytes),
      );
    }
    if (!isOpening(first)) return flow.close();
    const { key } = first;
    const parked = this.parked.get(key) ?? new Map<Flow, Opening>();
    this.parked.set(key, parked.set(flow, first));
    flow.handler = { ...IGNORE, onClose: () => this.unpark(key, flow) };
    this.due.add(key, this.rankOfOpening(first));
  }

  /** Copies that ask to be merged come by the thousand, and so do quiet consumers that would each start a home. */
  private rankOfOpening(opening: Opening): Rank {
    if (opening.type === 'offer' || opening.type === 'wake') return Rank.idle;
    const isQuiet = opening.type === 'attach' && opening.consumers.length > 0 && opening.unacked.size === 0;
    return isQuiet && this.get(opening.key)?.home === undefined
      ? this.rankOf(opening.key, Rank.used)
      : Rank.busy;
  }

  private update(key: string, roleParts: RoleParts): void {
    const { catalog, placer } = this.parts;
    const known = catalog.find(key);
    if (known !== undefined && isQueue(known)) this.review(known);
    if (known !== undefined && catalog.find(key) === known) placer.repair(known);
    this.due.delete(key);
    const queue = catalog.findQueue(key);
    if (this.roles.get(key)?.record !== queue) {
      this.roles.get(key)?.stop();
      this.roles.delete(key);
    }
    if (queue === undefined) this.salvage(key, roleParts);
    else this.updateRole(queue, roleParts);
    this.proxies.update(key);
  }

  private review(queue: QueueRecord): void {
    const { catalog, homing, store } = this.parts;
    if (this.isOrphan(queue)) return catalog.deleteQueue(queue);
    const role = this.get(queue.key);
    const heldUnder = role?.dormantUnder ?? store.copies.get(queue.key)?.record;
    homing.review(queue, heldUnder, () => role?.home?.isIdle ?? role?.dormantUnder !== undefined);
    if (!isOutbox(queue)) return;
    this.outboxWatch.review(queue);
    this.entitiesChanged();
  }

  private updateRole(queue: QueueRecord, roleParts: RoleParts): void {
    const { key } = queue;
    const { self, store } = this.parts;
    this.salvages.get(key)?.stop();
    this.salvages.delete(key);
    const { home, holders } = queue.placement;
    // A standby of a dormant queue has nothing to do until the home opens a flow.
    const isHolder = home === self || (holders.includes(self) && this.parked.has(key));
    if (!isHolder && !store.copies.has(key) && !isFerried(this.parts, queue)) {
      this.roles.get(key)?.stop();
      this.roles.delete(key);
      return;
    }
    const role = this.roles.get(key) ?? new Role(roleParts, queue, this);
    this.roles.set(key, role);
    role.update(this.parked.has(key));
    for (const [flow, opening] of this.parked.get(key) ?? []) {
      // Accepting one flow can delete or move the queue. The other flows then wait for the next update.
      if (!this.due.has(key) && role.accept(flow, opening)) this.unpark(key, flow);
    }
  }

  private salvage(key: string, roleParts: RoleParts): void {
    const copy = this.parts.store.copies.get(key);
    if (copy === undefined) return;
    const salvage =
      this.salvages.get(key) ?? new Salvage(roleParts, this.proxies, copy, () => this.salvages.delete(key));
    this.salvages.set(key, salvage);
    salvage.update();
  }

  /** Whether it is an exclusive queue whose owner has restarted or been forgotten. */
  private isOrphan({ definition: { owner } }: QueueRecord): boolean {
    const { mesh, self } = this.parts;
    if (owner === undefined) return false;
    return owner.broker === self ? owner.boot !== mesh.self.boot : mesh.isForgotten(owner.broker);
  }

  private unpark(key: string, flow: Flow): void {
    this.parked.get(key)?.delete(flow);
    if (this.parked.get(key)?.size === 0) this.parked.delete(key);
  }
}
