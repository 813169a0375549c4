import type { ExchangeRecord, QueueRecord } from '../../broker/index.ts';
import type { BrokerId } from '../../topology/index.ts';
import type { Health, NodeReport } from '../http/rows/index.ts';
import {
  type Closing,
  type ConnectionRow,
  type ConsumerRow,
  closeConnections,
  connectionRows,
  consumerRows,
} from './clients.ts';
import { healthOf } from './health.ts';
import { type Ask, Inquiries } from './inquiries.ts';
import { LocalBroker, type Look, type QueueFigures } from './local.ts';
import type { Sample } from './samples.ts';
import type { Sources } from './sources.ts';

const KEYS_PER_QUESTION = 2000;
/** The health check walks every queue and needs no login, so its result is cached to keep it to this share of the time. */
const HEALTH_COST_SHARE = 0.02;

/**
 * Answers the HTTP API's questions about the whole federation, by asking each broker for what only it knows. It checks
 * no permissions. Brokers that don't answer are left out of its results.
 */
export class Operator {
  readonly local: LocalBroker;
  /** The number of recoveries that this broker has heard of since its start. */
  recoveries = 0;
  readonly connections: () => Promise<ConnectionRow[]>;
  readonly consumers: () => Promise<ConsumerRow[]>;
  private readonly inquiries: Inquiries;
  private readonly askReport: Ask<void, NodeReport>;
  private readonly askFigures: Ask<readonly string[], (QueueFigures | null)[]>;
  private readonly askLook: Ask<Look, Sample[] | undefined>;
  private readonly askTakeOver: Ask<string, boolean>;
  private readonly askClose: Ask<Closing, number>;
  private cached: { readonly health: Health; readonly untilMs: number } | undefined;

  constructor(private readonly sources: Sources) {
    this.local = new LocalBroker(sources);
    this.inquiries = new Inquiries(sources.runtime, sources.topology);
    this.askReport = this.inquiries.topic('report', () => this.local.report());
    this.askFigures = this.inquiries.topic('figures', (keys) => this.local.figures(keys));
    this.askLook = this.inquiries.topic('look', (look) => this.local.look(look));
    this.askTakeOver = this.inquiries.topic('takeOver', (key) => this.local.takeOver(key));
    this.askClose = this.inquiries.topic('close', (closing) => closeConnections(sources, closing));
    this.connections = this.shareRows('connections', () => connectionRows(sources));
    this.consumers = this.shareRows('consumers', () => consumerRows(sources));
    sources.recovery.recorded.on(() => this.recoveries++);
  }

  /**
   * Offers this broker's rows to the others under `topic`, and returns a function that gathers those of all reachable
   * brokers. The topic and the rows' JSON become part of the link format.
   */
  shareRows<Row>(topic: string, ownRows: () => Row[]): () => Promise<Row[]> {
    const ask = this.inquiries.topic<void, Row[]>(topic, ownRows);
    return async () =>
      (await Promise.all(this.reachable().map((id) => ask(id)))).flatMap((rows) => rows ?? []);
  }

  stop(): void {
    this.local.stop();
  }

  health(): Health {
    const { clock } = this.sources.runtime;
    const startMs = clock.now();
    if (this.cached !== undefined && startMs < this.cached.untilMs) return this.cached.health;
    const health = healthOf(this.sources);
    const costMs = clock.now() - startMs;
    this.cached = { health, untilMs: startMs + Math.min(costMs / HEALTH_COST_SHARE, 1000) };
    return health;
  }

  async reports(brokers = this.reachable()): Promise<Map<BrokerId, NodeReport>> {
    const reports = await Promise.all(brokers.map((id) => this.askReport(id)));
    return new Map(brokers.flatMap((id, at) => (reports[at] ? [[id, reports[at]] as const] : [])));
  }

  /** Asks each queue's home for its counts. */
  async figures(queues: readonly QueueRecord[]): Promise<Map<QueueRecord, QueueFigures>> {
    const found = new Map<QueueRecord, QueueFigures>();
    const askHome = async (home: BrokerId, homed: readonly QueueRecord[]): Promise<void> => {
      for (let at = 0; at < homed.length; at += KEYS_PER_QUESTION) {
        const keys = homed.slice(at, at + KEYS_PER_QUESTION).map(({ key }) => key);
        const answers = await this.askFigures(home, keys);
        if (answers === undefined) return;
        for (const [index, figures] of answers.entries())
          if (figures !== null) found.set(homed[at + index] as QueueRecord, figures);
      }
    };
    const homedAt = (home: BrokerId): QueueRecord[] =>
      queues.filter(({ placement }) => placement.home === home);
    const homes = new Set(queues.map(({ placement }) => placement.home));
    await Promise.all(Array.from(homes, (home) => askHome(home, homedAt(home))));
    return found;
  }

  /** Reads a queue's next messages at its home, and leaves them in the queue. */
  look({ key, placement }: QueueRecord, count: number, truncate: number): Promise<Sample[] | undefined> {
    return this.askLook(placement.home, { key, count, truncate });
  }

  async move({ key }: QueueRecord | ExchangeRecord, to: BrokerId): Promise<boolean> {
    return (await this.askTakeOver(to, key)) ?? false;
  }

  async close(closing: Closing): Promise<void> {
    await Promise.all(this.reachable().map((id) => this.askClose(id, closing)));
  }

  private reachable(): BrokerId[] {
    const { topology } = this.sources;
    return topology.members().flatMap(({ id }) => (topology.reachable(id) ? [id] : []));
  }
}
