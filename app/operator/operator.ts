import type { ContentCounts, ExchangeRecord, QueueRecord } from '../../broker/index.ts';
import type { BrokerId } from '../../topology/index.ts';
import type { BridgeFigures } from '../../features/bridge/control/index.ts';
import {
  type Closing,
  type ConnectionRow,
  type ConsumerRow,
  closeConnections,
  connectionRows,
  consumerRows,
} from './clients.ts';
import { type Health, healthOf, queuesAtRisk } from './health.ts';
import { Inquiries } from './inquiries.ts';
import { Local, type Look, type NodeReport, type QueueFigures } from './local.ts';
import type { Sample } from './samples.ts';
import type { Sources } from './sources.ts';

const KEYS_PER_QUESTION = 2000;
/** Health goes through every queue and needs no login, so a large catalog's is not worked out for each request. */
const HEALTH_COST_SHARE = 0.02;

// oxlint-disable-next-line typescript/explicit-function-return-type -- the types of the answers are inferred from here
function topicsOf(sources: Sources, local: Local) {
  return {
    report: () => local.report(),
    figures: (keys: readonly string[]) => local.figures(keys),
    look: (look: Look) => local.look(look),
    takeOver: (key: string) => local.takeOver(key),
    connections: () => connectionRows(sources),
    consumers: () => consumerRows(sources),
    contentCounts: () => sources.core.management.topics.counts(),
    bridges: () => sources.bridges.figures(),
    close: (closing: Closing) => closeConnections(sources, closing),
  };
}

type Topics = ReturnType<typeof topicsOf>;

/** Checks no permissions. Brokers that don't answer are left out of its results. */
export class Operator {
  readonly local: Local;
  /** How many this broker has heard of since its start. */
  recoveries = 0;
  private readonly inquiries: Inquiries<Topics>;
  private judged: { readonly health: Health; readonly untilMs: number } | undefined;

  constructor(readonly sources: Sources) {
    this.local = new Local(sources);
    this.inquiries = new Inquiries(sources.runtime, sources.topology, topicsOf(sources, this.local));
    sources.recovery.recorded.on(() => this.recoveries++);
  }

  stop(): void {
    this.local.stop();
  }

  health(): Health {
    const { clock } = this.sources.runtime;
    const startMs = clock.now();
    if (this.judged !== undefined && startMs < this.judged.untilMs) return this.judged.health;
    const health = healthOf(this.sources);
    const costMs = clock.now() - startMs;
    this.judged = { health, untilMs: startMs + Math.min(costMs / HEALTH_COST_SHARE, 1000) };
    return health;
  }

  queuesAtRisk(): ReturnType<typeof queuesAtRisk> {
    return queuesAtRisk(this.sources);
  }

  async reports(brokers = this.reachable()): Promise<Map<BrokerId, NodeReport>> {
    const reports = await Promise.all(brokers.map((id) => this.inquiries.ask(id, 'report', undefined)));
    return new Map(brokers.flatMap((id, at) => (reports[at] ? [[id, reports[at]] as const] : [])));
  }

  async figures(queues: readonly QueueRecord[]): Promise<Map<QueueRecord, QueueFigures>> {
    const found = new Map<QueueRecord, QueueFigures>();
    const askHome = async (home: BrokerId, homed: readonly QueueRecord[]): Promise<void> => {
      for (let at = 0; at < homed.length; at += KEYS_PER_QUESTION) {
        const some = homed.slice(at, at + KEYS_PER_QUESTION);
        const answers = await this.inquiries.ask(
          home,
          'figures',
          some.map(({ key }) => key),
        );
        if (answers === undefined) return;
        for (const [index, figures] of answers.entries())
          if (figures !== null) found.set(some[index] as QueueRecord, figures);
      }
    };
    const homes = new Set(queues.map(({ placement }) => placement.home));
    await Promise.all(
      Array.from(homes, (home) =>
        askHome(
          home,
          queues.filter(({ placement }) => placement.home === home),
        ),
      ),
    );
    return found;
  }

  look({ key, placement }: QueueRecord, count: number, truncate: number): Promise<Sample[] | undefined> {
    return this.inquiries.ask(placement.home, 'look', { key, count, truncate });
  }

  async move({ key }: QueueRecord | ExchangeRecord, to: BrokerId): Promise<boolean> {
    return (await this.inquiries.ask(to, 'takeOver', key)) ?? false;
  }

  async connections(): Promise<ConnectionRow[]> {
    return (await this.askAll('connections', undefined)).flat();
  }

  async consumers(): Promise<ConsumerRow[]> {
    return (await this.askAll('consumers', undefined)).flat();
  }

  async contentCounts(): Promise<ContentCounts[]> {
    return (await this.askAll('contentCounts', undefined)).flat();
  }

  async bridges(): Promise<BridgeFigures[]> {
    return (await this.askAll('bridges', undefined)).flat();
  }

  async close(closing: Closing): Promise<void> {
    await this.askAll('close', closing);
  }

  private async askAll<Topic extends keyof Topics>(
    topic: Topic,
    given: Parameters<Topics[Topic]>[0],
  ): Promise<Awaited<ReturnType<Topics[Topic]>>[]> {
    const answers = await Promise.all(this.reachable().map((id) => this.inquiries.ask(id, topic, given)));
    return answers.filter((answer) => answer !== undefined);
  }

  private reachable(): BrokerId[] {
    const { topology } = this.sources;
    return topology.members().flatMap(({ id }) => (topology.reachable(id) ? [id] : []));
  }
}
