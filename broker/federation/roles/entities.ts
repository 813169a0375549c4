import type { Signal } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import { type AnyRecord, isMovable, isOutbox, isQueue, targetIn } from '../definitions.ts';
import { nameOf } from '../catalog/index.ts';
import type { Needs } from '../parts.ts';
import type { QueueProxies } from '../proxy/index.ts';
import type { Roles } from './roles.ts';

type Parts = Needs<'catalog' | 'placer'>;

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
  constructor(
    private readonly parts: Parts,
    private readonly roles: Roles,
    private readonly proxies: QueueProxies,
    readonly changed: Signal,
  ) {}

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

  rehome(moves: readonly { readonly key: string; readonly epoch: number; readonly to: BrokerId }[]): void {
    const { catalog, placer } = this.parts;
    for (const { key, epoch, to } of moves) {
      const record = catalog.find(key);
      if (record?.placement.epoch === epoch && isMovable(record)) placer.move(record, to);
    }
  }

  private describeAll(records: readonly AnyRecord[]): Movable[] {
    return records.filter(isMovable).map((record) => new Movable(record, this.roles));
  }
}
