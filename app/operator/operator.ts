import type { ExchangeRecord, QueueRecord, Waiting } from '../../broker/index.ts';
import { type BrokerId, nameOf } from '../../topology/index.ts';
import type { Aged, Freshness, Health, NodeReport } from '../http/rows/index.ts';
import { type Ask, FarQuestions } from '../inquiries/index.ts';
import {
  type Closing,
  type ConnectionRow,
  type ConsumerRow,
  closeConnections,
  connectionRows,
  consumerRows,
} from './clients.ts';
import { BrokerAnswers, FarFigures, type FarParts } from './far-answers.ts';
import { healthOf } from './health.ts';
import { LocalBroker, type Look, type QueueFigures } from './local.ts';
import type { Sample } from './samples.ts';
import type { Sources } from './sources.ts';

const KEYS_PER_QUESTION = 2000;
/** The health check walks every queue and needs no login, so its result is cached to keep it to this share of the time. */
const HEALTH_COST_SHARE = 0.02;

/** Gathers rows from these brokers, or from all that are in reach. */
export type Gather<Row> = (freshness: Freshness, brokers?: readonly BrokerId[]) => Promise<(Row & Aged)[]>;

/**
 * Answers the HTTP API's questions about the whole federation, by asking each broker for what only it knows. It checks
 * no permissions. Brokers that don't answer are left out of its results. For far brokers it gives their last answers,
 * with their age, and waits for new ones only if a caller asks for that.
 */
export class Operator {
  readonly local: LocalBroker;
  /** The number of recoveries that this broker has heard of since its start. */
  recoveries = 0;
  readonly connections: Gather<ConnectionRow>;
  readonly consumers: Gather<ConsumerRow>;
  private readonly far: FarParts;
  private readonly reported: BrokerAnswers<NodeReport>;
  private readonly farFigures: FarFigures;
  private readonly askOutboxes: Ask<void, Waiting[]>;
  private readonly askFigures: Ask<readonly string[], (QueueFigures | null)[]>;
  private readonly askLook: Ask<Look, Sample[] | undefined>;
  private readonly askTakeOver: Ask<string, boolean>;
  private readonly askClose: Ask<Closing, number>;
  private cached: { readonly health: Health; readonly untilMs: number } | undefined;

  constructor(private readonly sources: Sources) {
    const { runtime, topology, inquiries, links, federation } = sources;
    this.local = new LocalBroker(sources);
    this.far = {
      clock: runtime.clock,
      mesh: topology,
      questions: new FarQuestions(runtime, topology, links),
    };
    this.reported = this.answersOn('report', () => this.local.report());
    this.askOutboxes = inquiries.topic('outboxes', () =>
      federation.inspector.outboxes().filter(({ messages }) => messages > 0),
    );
    this.askFigures = inquiries.topic('figures', (keys) => this.local.figures(keys));
    this.farFigures = new FarFigures(this.far, this.askFigures);
    this.askLook = inquiries.topic('look', (look) => this.local.look(look));
    this.askTakeOver = inquiries.topic('takeOver', (key) => this.local.takeOver(key));
    this.askClose = inquiries.topic('close', (closing) => closeConnections(sources, closing));
    this.connections = this.shareRows('connections', () => connectionRows(sources));
    this.consumers = this.shareRows('consumers', () => consumerRows(sources));
    sources.recovery.recorded.on(() => this.recoveries++);
  }

  /**
   * Offers this broker's rows to the others under `topic`, and returns a function that gathers those of all reachable
   * brokers. The topic and the rows' JSON become part of the link format.
   */
  shareRows<Row>(topic: string, ownRows: () => Row[]): Gather<Row> {
    const answers = this.answersOn(topic, ownRows);
    return async (freshness, brokers = this.reachable()) =>
      [...(await answers.gather(brokers, freshness)).values()].flatMap(({ answer, ...age }) =>
        answer.map((row) => ({ ...row, ...age })),
      );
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

  async reports(freshness: Freshness, brokers = this.reachable()): Promise<Map<BrokerId, NodeReport & Aged>> {
    const gathered = await this.reported.gather(brokers, freshness);
    return new Map(Array.from(gathered, ([id, { answer, ...age }]) => [id, { ...answer, ...age }]));
  }

  /** What waits in the outboxes of this broker's site. */
  async outboxes(): Promise<Waiting[]> {
    const { topology, links } = this.sources;
    if (!topology.members().some(({ id }) => topology.isFar(id))) return [];
    const all = await Promise.all([topology.self.id, ...links.fellows()].map((id) => this.askOutboxes(id)));
    return all.flatMap((outboxes) => outboxes ?? []);
  }

  /** Gets each queue's counts from its home. */
  async figures(
    all: readonly QueueRecord[],
    freshness: Freshness,
  ): Promise<Map<QueueRecord, QueueFigures & Aged>> {
    const isFar = ({ placement }: QueueRecord): boolean => this.sources.topology.isFar(placement.home);
    const [near, far] = await Promise.all([
      this.nearFigures(all.filter((record) => !isFar(record))),
      this.farFigures.gather(all.filter(isFar), freshness),
    ]);
    return new Map([...near, ...far]);
  }

  /** Reads a queue's next messages at its home, and leaves them in the queue. */
  look({ key, placement }: QueueRecord, count: number, truncate: number): Promise<Sample[] | undefined> {
    return this.askLook(placement.home, { key, count, truncate });
  }

  async move({ key }: QueueRecord | ExchangeRecord, to: BrokerId): Promise<boolean> {
    return (await this.askTakeOver(to, key)) ?? false;
  }

  async close(closing: Closing): Promise<void> {
    await Promise.all(this.brokersOf(closing.name).map((id) => this.askClose(id, closing)));
  }

  /** The brokers that may have a connection of this name, which ends in its broker's. Without a name, all of them. */
  brokersOf(connection: string | undefined): BrokerId[] {
    const { topology } = this.sources;
    return this.reachable().filter((id) => connection?.endsWith(` on ${nameOf(topology, id)}`) ?? true);
  }

  private answersOn<Answer>(topic: string, own: () => Answer): BrokerAnswers<Answer> {
    return new BrokerAnswers(this.far, topic, this.sources.inquiries.topic<void, Answer>(topic, own));
  }

  private async nearFigures(queues: readonly QueueRecord[]): Promise<Map<QueueRecord, QueueFigures & Aged>> {
    const found = new Map<QueueRecord, QueueFigures & Aged>();
    const askHome = async (home: BrokerId, homed: readonly QueueRecord[]): Promise<void> => {
      for (let at = 0; at < homed.length; at += KEYS_PER_QUESTION) {
        const keys = homed.slice(at, at + KEYS_PER_QUESTION).map(({ key }) => key);
        const answers = await this.askFigures(home, keys);
        if (answers === undefined) return;
        for (const [index, figures] of answers.entries())
          if (figures !== null)
            found.set(homed[at + index] as QueueRecord, { ...figures, figures_age_ms: 0 });
      }
    };
    const homedAt = (home: BrokerId): QueueRecord[] =>
      queues.filter(({ placement }) => placement.home === home);
    const homes = new Set(queues.map(({ placement }) => placement.home));
    await Promise.all(Array.from(homes, (home) => askHome(home, homedAt(home))));
    return found;
  }

  private reachable(): BrokerId[] {
    const { topology } = this.sources;
    return topology.members().flatMap(({ id }) => (topology.reachable(id) ? [id] : []));
  }
}
