import type { BrokerId, Mesh } from '../../../topology/index.ts';
import { BROKER_RESOURCES, capacityOf, type Load, reservableRate, planPath } from '../admission/index.ts';
import { type TableEntry, type ReservationTable, loadOf } from './reservation-table.ts';

/** The used share of each resource, from 0 to 1, by a name for the link or the broker's resource. */
type Usage = Map<string, number>;

function usageOf(mesh: Mesh, loads: readonly Load[]): Usage {
  const usage: Usage = new Map();
  const add = (resource: string, amount: number, supply: number): void => {
    if (amount > 0) usage.set(resource, (usage.get(resource) ?? 0) + amount / supply);
  };
  for (const { footprint, periodMs } of loads) {
    for (const link of footprint.links) {
      const capacity = capacityOf(mesh, link);
      if (capacity !== undefined)
        add(`${link.from} ${link.to}`, (1000 * link.bytes) / periodMs, reservableRate(capacity));
    }
    for (const claim of footprint.brokers) {
      for (const { field } of BROKER_RESOURCES)
        add(`${claim.broker} ${field}`, claim[field], mesh.member(claim.broker)?.capacity?.[field] ?? 0);
    }
  }
  return usage;
}

/** Presents the reservations to recovery, which uses them to choose new homes where they still fit. */
export class ReservedDemands {
  private byKey: Map<string, TableEntry[]> | undefined;

  constructor(
    private readonly mesh: Mesh,
    private readonly table: ReservationTable,
  ) {
    table.changed.on(() => {
      this.byKey = undefined;
    });
  }

  /** The strictest class of each queue that has a reservation. */
  classes(): Map<string, 'hard' | 'soft'> {
    const classes = new Map<string, 'hard' | 'soft'>();
    for (const [key, entries] of this.reserved())
      classes.set(key, entries.some(({ contract }) => contract.class === 'hard') ? 'hard' : 'soft');
    return classes;
  }

  /** What a queue's reservations would use with these holders. Undefined if a hard deadline couldn't be kept. */
  needs(key: string, holders: readonly BrokerId[]): Usage | undefined {
    const loads: Load[] = [];
    for (const { contract, origins, subscriber } of this.reserved().get(key) ?? []) {
      const { footprint, obstacle } = planPath(this.mesh, contract, { key, origins, holders, subscriber });
      if (obstacle !== undefined && contract.class === 'hard') return undefined;
      loads.push({ periodMs: contract.periodMs, footprint });
    }
    return usageOf(this.mesh, loads);
  }

  /** What the guaranteed reservations use, leaving out the queues that are being moved. */
  taken(except: ReadonlySet<string>): Usage {
    const staying = this.table.all().filter(({ key, guaranteed }) => guaranteed && !except.has(key));
    return usageOf(this.mesh, staying.map(loadOf));
  }

  private reserved(): ReadonlyMap<string, readonly TableEntry[]> {
    if (this.byKey !== undefined) return this.byKey;
    this.byKey = new Map();
    for (const entry of this.table.all()) {
      if (entry.contract.class !== 'best-effort')
        this.byKey.set(entry.key, [...(this.byKey.get(entry.key) ?? []), entry]);
    }
    return this.byKey;
  }
}
