import type { Signal } from '../../runtime/index.ts';
import type { BrokerId } from '../../topology/index.ts';
import { type AnyRecord, isQueue } from './catalog/catalog.ts';
import type { Context } from './context.ts';
import type { Doors } from './door/doors.ts';
import type { Roles } from './roles.ts';

interface Movable {
  readonly key: string;
  readonly label: string;
  readonly epoch: number;
  readonly home: BrokerId;
  readonly holders: readonly BrokerId[];
  readonly users: readonly BrokerId[];
}

/** An exclusive queue lives and dies on its connection's broker. */
export function isMovable(record: AnyRecord): boolean {
  return !isQueue(record) || record.definition.owner === undefined;
}

/** Exchanges and queues in the shape in which recovery moves them. Neither side imports the other: the app joins them. */
export class BrokerEntities {
  constructor(
    private readonly context: Context,
    private readonly roles: Roles,
    private readonly doors: Doors,
    readonly changed: Signal,
  ) {}

  homedAt(broker: BrokerId): Movable[] {
    return this.describeAll(this.context.catalog.homedAt(broker));
  }

  find(key: string): Movable | undefined {
    const record = this.context.catalog.find(key);
    return record && this.describeAll([record])[0];
  }

  load(broker: BrokerId): number {
    const { exchanges, queues } = this.context.catalog;
    return exchanges.homedAt(broker).size + queues.homedAt(broker).size;
  }

  needed(): Movable[] {
    return this.describeAll(this.doors.neededQueues());
  }

  rehome(moves: readonly { readonly key: string; readonly epoch: number; readonly to: BrokerId }[]): void {
    const { catalog, placer } = this.context;
    for (const { key, epoch, to } of moves) {
      const record = catalog.find(key);
      if (record?.placement.epoch === epoch && isMovable(record)) placer.move(record, to);
    }
  }

  private describeAll(records: readonly AnyRecord[]): Movable[] {
    return records.filter(isMovable).map((record) => {
      const { key, definition, placement } = record;
      const where = definition.vhost === '/' ? '' : ` in ${definition.vhost}`;
      const label = `${isQueue(record) ? 'queue' : 'exchange'} ${definition.name}${where}`;
      const users = this.roles.get(key)?.home?.visitingBrokers() ?? [];
      return { key, label, epoch: placement.epoch, home: placement.home, holders: placement.holders, users };
    });
  }
}
