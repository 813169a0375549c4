import type { BrokerId } from '../../../topology/index.ts';
import { type AnyRecord, isQueue } from '../catalog/catalog.ts';
import type { Context } from '../parts.ts';
import type { QueueRecord } from '../definitions.ts';
import type { QueueProxies } from '../proxy/queue-proxies.ts';
import { type Flow, IGNORE } from '../flow/flow.ts';
import type { Op } from '../flow/ops.ts';
import { serveFetch } from '../holder/fetch.ts';
import { Salvage } from './salvage.ts';
import { Tally } from '../home/counters.ts';
import { type Opening, Role, type RoleHost } from './role.ts';
import { attend } from '../barrier.ts';

/** How many entities are looked at before sockets and links are served again. */
const SLICE = 256;

/** Makes this broker's roles and doors follow the catalog, and hands each incoming flow to its role. */
export class Roles implements RoleHost {
  readonly retired = new Tally();
  private readonly roles = new Map<string, Role>();
  private readonly salvages = new Map<string, Salvage>();
  /** Flows opened under a placement that this broker doesn't have. They wait until it does, or the opener learns better. */
  private readonly parked = new Map<string, Map<Flow, Opening>>();
  private readonly due = new Set<string>();
  private running = false;
  private readonly workSoon: () => void;

  constructor(
    private readonly context: Context,
    private readonly doors: QueueProxies,
    readonly usersChanged: () => void,
  ) {
    this.workSoon = context.turns.batch(() => this.work());
  }

  get(key: string): Role | undefined {
    return this.roles.get(key);
  }

  all(): Iterable<Role> {
    return this.roles.values();
  }

  /** About how much of the backlog of an entity that is homed here another broker would have to copy. */
  lackingBytes({ key, placement }: AnyRecord, broker: BrokerId): number {
    const heldBytes = this.context.store.copies.get(key)?.bytes ?? 0;
    const known = this.roles.get(key)?.home?.contents.replication.lackingBytes.get(broker);
    return Math.min(heldBytes, known ?? (placement.holders.includes(broker) ? 0 : heldBytes));
  }

  /** Not before the catalog has caught up: a restarted home must first learn whether it still is one. */
  start(): void {
    this.running = true;
    for (const key of this.context.store.copies.keys()) this.reconsider(key);
    this.reconsiderAll();
  }

  stop(): void {
    this.running = false;
    for (const role of this.roles.values()) role.stop();
    for (const salvage of this.salvages.values()) salvage.stop();
  }

  reconsider(key: string): void {
    this.due.add(key);
    this.workSoon();
  }

  /** Reachability changed. */
  reconsiderAll(): void {
    const { catalog, self } = this.context;
    for (const { key } of catalog.homedAt(self)) this.due.add(key);
    for (const key of this.roles.keys()) this.due.add(key);
    for (const queue of catalog.queues.all()) if (this.isOrphan(queue)) this.due.add(queue.key);
    this.workSoon();
    this.context.turns.soon(() => this.doors.followAll());
  }

  accept(flow: Flow, first: Op): void {
    if (first.type === 'summon') return attend(this.context, flow, first);
    if (first.type === 'fetch') {
      const replication = this.roles.get(first.key)?.home?.contents.replication;
      return serveFetch(this.context, flow, first, (bytes) => replication?.copied(flow.peer, bytes));
    }
    if (first.type !== 'attach' && first.type !== 'hold' && first.type !== 'offer') {
      return flow.close();
    }
    const { key } = first;
    const parked = this.parked.get(key) ?? new Map<Flow, Opening>();
    this.parked.set(key, parked.set(flow, first));
    flow.handler = { ...IGNORE, onClose: () => this.unpark(key, flow) };
    this.reconsider(key);
  }

  private work(): void {
    if (!this.running) return;
    let left = SLICE;
    for (const key of this.due) {
      if (left-- === 0) {
        this.context.turns.last(this.workSoon);
        return;
      }
      this.update(key);
    }
  }

  private update(key: string): void {
    const { catalog, placer } = this.context;
    const known = catalog.find(key);
    if (known !== undefined && isQueue(known) && this.isOrphan(known)) catalog.deleteQueue(known);
    else if (known !== undefined) placer.mend(known);
    this.due.delete(key);
    const queue = catalog.queues.find(key);
    if (this.roles.get(key)?.record !== queue) {
      this.roles.get(key)?.stop();
      this.roles.delete(key);
    }
    if (queue === undefined) this.salvage(key);
    else this.play(queue);
    this.doors.update(key);
  }

  private play(queue: QueueRecord): void {
    const { key } = queue;
    const { self, store } = this.context;
    this.salvages.get(key)?.stop();
    this.salvages.delete(key);
    if (!queue.placement.holders.includes(self) && !store.copies.has(key)) {
      this.roles.get(key)?.stop();
      this.roles.delete(key);
      return;
    }
    const role = this.roles.get(key) ?? new Role(this.context, queue, this);
    this.roles.set(key, role);
    role.update();
    for (const [flow, opening] of this.parked.get(key) ?? []) {
      // Taking one flow may delete or move the queue.
      if (!this.due.has(key) && role.accept(flow, opening)) this.unpark(key, flow);
    }
  }

  private salvage(key: string): void {
    const copy = this.context.store.copies.get(key);
    if (copy === undefined) return;
    const salvage =
      this.salvages.get(key) ?? new Salvage(this.context, this.doors, copy, () => this.salvages.delete(key));
    this.salvages.set(key, salvage);
    salvage.update();
  }

  /** An exclusive queue whose connection can't exist any more. */
  private isOrphan({ definition: { owner } }: QueueRecord): boolean {
    const { mesh, self } = this.context;
    if (owner === undefined) return false;
    return owner.broker === self ? owner.boot !== mesh.self.boot : mesh.isForgotten(owner.broker);
  }

  private unpark(key: string, flow: Flow): void {
    this.parked.get(key)?.delete(flow);
    if (this.parked.get(key)?.size === 0) this.parked.delete(key);
  }
}
