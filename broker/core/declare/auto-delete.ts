import type { Clock, Timer } from '../../../runtime/index.ts';
import type { ExchangeRecord, Federation } from '../../federation/index.ts';
import type { RoutingTables } from '../routing/index.ts';

/**
 * How long an exchange outlasts a binding that went with a dead broker's exclusive queue. Its subscriber is likely to be
 * setting itself up again: it has just declared the exchange, or is about to, and then binds to it.
 */
const RECONNECT_MS = 60_000;

/**
 * Deletes auto-delete exchanges that have lost their last binding. The broker whose client removed the binding
 * does it at once. For every other cause, such as an auto-delete queue, the exchange's home does.
 */
export class AutoDelete {
  /** Resolves once the exchanges that are unbound now have been dealt with. */
  swept: Promise<void> = Promise.resolve();
  private unbound: Set<ExchangeRecord> | undefined = undefined;
  private readonly timers = new Map<ExchangeRecord, Timer>();
  private stopped = false;

  constructor(
    private readonly federation: Federation,
    private readonly tables: RoutingTables,
    private readonly clock: Clock,
  ) {
    tables.unbound.on(({ exchange, queue }) => {
      if (!exchange.definition.autoDelete) return;
      this.timers.get(exchange)?.cancel();
      this.timers.delete(exchange);
      if (queue === undefined || federation.isAlive(queue)) return this.sweepSoon(exchange);
      const expire = (): void => {
        this.timers.delete(exchange);
        this.sweepSoon(exchange);
      };
      this.timers.set(exchange, this.clock.after(RECONNECT_MS, expire));
    });
  }

  /** Deletes those of these exchanges that are auto-delete and unbound. That may leave further exchanges unbound. */
  deleteUnbound(exchanges: Iterable<ExchangeRecord>): void {
    const candidates = [...exchanges];
    for (const exchange of candidates) {
      const { vhost, name, autoDelete } = exchange.definition;
      const node = this.tables.graph(vhost).exchanges.get(name);
      if (!autoDelete || node?.record !== exchange || node.outgoing.size > 0) continue;
      for (const source of this.tables.sourcesOf({ kind: 'exchange', vhost, name })) candidates.push(source);
      this.federation.catalog.deleteExchange(exchange, true);
    }
  }

  stop(): void {
    this.stopped = true;
    for (const timer of this.timers.values()) timer.cancel();
  }

  private sweepSoon(exchange: ExchangeRecord): void {
    if (exchange.placement.home !== this.federation.self.broker) return;
    if (this.unbound === undefined) this.swept = this.sweep((this.unbound = new Set()));
    this.unbound.add(exchange);
  }

  private async sweep(exchanges: ReadonlySet<ExchangeRecord>): Promise<void> {
    // The catalog is in the middle of a change, which may unbind more exchanges, so let it finish.
    await Promise.resolve();
    this.unbound = undefined;
    // When islands merge, the removal of one binding may arrive before the creation of another.
    await this.federation.catalog.flush();
    if (!this.stopped) this.deleteUnbound(exchanges);
  }
}
