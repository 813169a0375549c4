import type { Runtime } from '../../runtime/index.ts';
import type { Catalog, Federation, QueueDefinition } from '../federation/index.ts';
import type { Qos } from '../../features/realtime/index.ts';
import type { Table } from '../codec/amqp091/index.ts';
import { BrokerError } from './api.ts';
import { AutoDelete } from './declare/auto-delete.ts';
import { Arrivals } from '../../features/bridge/bridged.ts';
import { queueArguments } from './policies/in-force.ts';
import { POLICY_KINDS } from './policies/stored.ts';
import { Keepers } from '../../features/retention/retained-queues.ts';
import { Misses } from './routing/misses.ts';
import { RoutingTables } from './routing/tables.ts';
import { Walk } from './routing/walk.ts';
import type { SharedSpaces } from '../../features/spaces/core/shared.ts';

/** How many of each the federation may have, over all vhosts. */
export type Limits = Readonly<Record<'queue' | 'exchange' | 'binding', number>>;

export const DEFAULT_LIMITS: Limits = { queue: 100_000, exchange: 100_000, binding: 1_000_000 };

/** What all clients of one broker share. */
export class Context {
  readonly traffic = { published: 0, unroutable: 0 };
  readonly arrivals = new Arrivals();
  readonly catalog: Catalog;
  readonly tables: RoutingTables;
  readonly keepers: Keepers;
  readonly walk: Walk;
  readonly misses: Misses;
  readonly autoDelete: AutoDelete;
  /** The latest `commit`. Whoever finds a name declared already waits for it: the declare may be under way. */
  committed: Promise<void> = Promise.resolve();
  /** Undefined until a space has been used. */
  spaces: SharedSpaces | undefined;
  private inForce = new WeakMap<QueueDefinition, Table>();
  private readonly unsubscribe: () => void;

  constructor(
    readonly runtime: Runtime,
    readonly federation: Federation,
    private readonly limits: Limits,
    readonly nameOf: (broker: string) => string,
    readonly qos?: Qos,
  ) {
    this.catalog = federation.catalog;
    this.tables = new RoutingTables(this.catalog);
    this.keepers = new Keepers(federation, runtime.clock);
    this.walk = new Walk(runtime.clock, this.keepers, runtime.log);
    this.misses = new Misses(runtime.clock, this.catalog);
    this.autoDelete = new AutoDelete(federation, this.tables, runtime.clock);
    this.unsubscribe = this.catalog.valueChanged.on(({ section }) => {
      if (!POLICY_KINDS.some((kind) => kind === section)) return;
      this.inForce = new WeakMap();
      this.tables.applyPolicies();
    });
  }

  /** A queue's arguments, with its policy. */
  argumentsInForce(queue: QueueDefinition): Table {
    const table = this.inForce.get(queue) ?? queueArguments(queue, this.catalog);
    this.inForce.set(queue, table);
    return table;
  }

  /** Waits until the changes made here are on disk and at the other brokers. */
  commit(): Promise<void> {
    this.committed = this.catalog.flush();
    return this.committed;
  }

  async loadSpaces(): Promise<SharedSpaces> {
    const started =
      this.spaces ?? (await (await import('../../features/spaces/core/shared.ts')).shareSpaces(this));
    return (this.spaces ??= started);
  }

  checkRoomFor(kind: keyof Limits): void {
    const limit = this.limits[kind];
    if (this.tables.counts[kind] >= limit)
      throw new BrokerError('PRECONDITION_FAILED', `the ${kind} limit (${limit}) is reached`);
  }

  stop(): void {
    this.unsubscribe();
    this.spaces?.stop();
    this.keepers.stop();
    this.autoDelete.stop();
    this.tables.stop();
  }
}
