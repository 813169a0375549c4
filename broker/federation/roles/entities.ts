import type { Signal } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import { type AnyRecord, isMovable, isOutbox, isQueue, targetIn } from '../definitions.ts';
import { nameOf } from '../catalog/index.ts';
import type { Needs } from '../parts.ts';
import type { QueueProxies } from '../proxy/index.ts';
import type { Roles } from './roles.ts';
import { Rank, Worklist } from './worklist.ts';

type Parts = Needs<'catalog' | 'mesh' | 'placer' | 'scheduler'>;

interface Move {
  readonly key: string;
  readonly epoch: number;
  readonly to: BrokerId;
  readonly isUsed?: boolean;
}

/**
 * Recovery lists thousands of these at a time and reads the label and client brokers of few, so those are computed on demand.
 */
class Movable {
  readonly key: string;
  readonly epoch: number;
  readonly home: BrokerId;
  readonly holders: readonly BrokerId[];

  constructor(
    private readonly record: AnyRecord,
    private readonly roles: Roles,
  ) {
    this.key = record.key;
    this.epoch = record.placement.epoch;
    this.home = record.placement.home;
    this.holders = record.placement.holders;
  }

  get label(): string {
    const { vhost, name } = this.record.definition;
    const where = vhost === '/' ? '' : ` in ${vhost}`;
    if (isOutbox(this.record)) return `outbox for ${nameOf(targetIn(name)).name}${where}`;
    return `${isQueue(this.record) ? 'queue' : 'exchange'} ${name}${where}`;
  }

  get clientBrokers(): readonly BrokerId[] {
    return this.roles.get(this.key)?.home?.attachedBrokers() ?? [];
  }
}

/** Presents exchanges and queues as the opaque entities that recovery moves. Neither part imports the other. */
export class BrokerEntities {
  private readonly moves = new Map<string, Move>();
  private readonly moving: Worklist;

  constructor(
    private readonly parts: Parts,
    private readonly roles: Roles,
    private readonly proxies: QueueProxies,
    readonly changed: Signal,
  ) {
    this.moving = new Worklist(parts.scheduler, (key) => this.move(key));
    // Moves that still wait for their turn are void when the old home is back.
    parts.mesh.found.on((id) => {
      if (this.isMoving) for (const { key } of parts.catalog.homedAt(id)) this.drop(key);
    });
  }

  get isMoving(): boolean {
    return this.moves.size > 0;
  }

  homedAt(broker: BrokerId): Movable[] {
    return this.describeAll(this.parts.catalog.homedAt(broker));
  }

  find(key: string): Movable | undefined {
    const record = this.parts.catalog.find(key);
    return record && this.describeAll([record])[0];
  }

  load(broker: BrokerId): number {
    const { exchanges, queues } = this.parts.catalog;
    return exchanges.homedAt(broker).size + queues.homedAt(broker).size;
  }

  needed(): Movable[] {
    return this.describeAll([...this.proxies.neededQueues(), ...this.roles.outboxWatch.needed()]);
  }

  rehome(moves: readonly Move[]): void {
    for (const move of moves) {
      this.moves.set(move.key, move);
      this.moving.add(move.key, this.roles.rankOf(move.key, move.isUsed ? Rank.used : Rank.idle));
    }
    this.moving.run();
  }

  private move(key: string): void {
    const { catalog, mesh, placer } = this.parts;
    const { epoch, to } = this.moves.get(key) as Move;
    const record = catalog.find(key);
    this.drop(key);
    if (record?.placement.epoch === epoch && isMovable(record) && mesh.reachable(to)) placer.move(record, to);
  }

  private drop(key: string): void {
    this.moving.delete(key);
    if (this.moves.delete(key) && !this.isMoving) this.roles.entitiesChanged();
  }

  private describeAll(records: readonly AnyRecord[]): Movable[] {
    return records.filter(isMovable).map((record) => new Movable(record, this.roles));
  }
}
