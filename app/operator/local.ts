import {
  type ExchangeRecord,
  isHiddenQueue,
  type MessageCounts,
  type QueueRecord,
} from '../../broker/index.ts';
import { mapInTurns, sleep } from '../../runtime/index.ts';
import type { MessageStats, NodeReport } from '../http/rows/index.ts';
import { Rates } from './rates.ts';
import { type Sample, Samples } from './samples.ts';
import type { Sources } from './sources.ts';

/** How long to wait for a new home, which must first hear of its role and then gather the other copies' summaries. */
const NEW_HOME_MS = 1000;
const LOOK_MS = 20;

/** A queue's counts, as its home reports them. This JSON also crosses links. */
export interface QueueFigures {
  readonly messages_ready: number;
  readonly messages_unacknowledged: number;
  readonly message_bytes: number;
  readonly consumers: number;
  readonly message_stats: MessageStats;
}

/** A request for the next `count` messages of a queue, with each body cut at `truncate` bytes. */
export interface Look {
  readonly key: string;
  readonly count: number;
  readonly truncate: number;
}

/** This broker's answers to the `Operator`'s questions: about itself, and about the queues that are homed on it. */
export class LocalBroker {
  private readonly rates: Rates;
  private readonly startedMs: number;

  constructor(private readonly sources: Sources) {
    this.startedMs = sources.runtime.clock.now();
    this.rates = new Rates(sources.runtime.clock, () => this.allCounts());
  }

  stop(): void {
    this.rates.stop();
  }

  report(): NodeReport {
    const { alarm, clients, federation, runtime, topology, version } = this.sources;
    const { disk, memory } = alarm.readings;
    const connections = clients.connections();
    const messages = { messages_ready: 0, messages_unacknowledged: 0 };
    for (const { key, definition, placement } of federation.catalog.queues.all()) {
      if (isHiddenQueue(definition.name)) continue;
      const figures = placement.home === topology.self.id ? federation.inspector.figures(key) : undefined;
      messages.messages_ready += figures?.ready ?? 0;
      messages.messages_unacknowledged += figures?.unacknowledged ?? 0;
    }
    return {
      version,
      uptime: Math.round(runtime.clock.now() - this.startedMs),
      mem_used: memory?.bytes ?? null,
      mem_limit: memory?.limitBytes ?? null,
      mem_alarm: alarm.isShortOf.memory,
      disk_free: disk?.bytes ?? null,
      disk_free_limit: disk?.limitBytes ?? null,
      disk_free_alarm: alarm.isShortOf.disk,
      connections: connections.length,
      channels: connections.reduce((sum, { channels }) => sum + channels, 0),
      consumers: connections.reduce((sum, { client }) => sum + client.listConsumers().length, 0),
      ...messages,
      message_stats: this.rates.stats(this, this.total()),
    };
  }

  /** Gives null for a queue whose home isn't here. */
  async figures(keys: readonly string[]): Promise<(QueueFigures | null)[]> {
    const { inspector } = this.sources.federation;
    await this.awaitHomes(keys);
    return mapInTurns(this.sources.runtime.clock, keys, (key) => {
      const figures = inspector.figures(key);
      if (figures === undefined) return null;
      return {
        messages_ready: figures.ready,
        messages_unacknowledged: figures.unacknowledged,
        message_bytes: figures.bytes,
        consumers: figures.consumers,
        message_stats: this.rates.stats(figures.counts, figures.counts),
      };
    });
  }

  async look({ key, count, truncate }: Look): Promise<Sample[] | undefined> {
    await this.awaitHomes([key]);
    const messages = this.sources.federation.inspector.browse(key, count);
    if (messages === undefined) return undefined;
    const samples = new Samples(truncate);
    for await (const { message, redelivered, behind } of messages) {
      samples.add(message, redelivered, behind);
      if (samples.isFull) break;
    }
    return samples.all;
  }

  /** Makes this broker the home of an exchange or queue, and resolves with whether it is now. */
  async takeOver(key: string): Promise<boolean> {
    const { catalog, inspector } = this.sources.federation;
    const find = (): QueueRecord | ExchangeRecord | undefined =>
      [...catalog.queues.all(), ...catalog.exchanges.all()].find((each) => each.key === key);
    await catalog.flush();
    const home = find()?.placement.home;
    const isFar = home === undefined || this.sources.topology.isFar(home);
    if (isFar) await catalog.flushFar();
    const record = find();
    if (record === undefined || !inspector.takeOver(record)) return false;
    await (isFar ? catalog.flushFar() : catalog.flush());
    return record.placement.home === this.sources.topology.self.id;
  }

  /** This broker's counters. A publish counts once, at its origin. Deliveries and acks count at the homes. */
  private total(): MessageCounts {
    const total = this.sources.federation.inspector.total();
    total.published = this.sources.core.management.traffic().published;
    return total;
  }

  private *allCounts(): Iterable<readonly [object, Readonly<MessageCounts>]> {
    yield [this, this.total()];
    for (const counts of this.sources.federation.inspector.allCounts()) yield [counts, counts];
  }

  private async awaitHomes(keys: readonly string[]): Promise<void> {
    const { runtime, federation } = this.sources;
    const endMs = runtime.clock.now() + NEW_HOME_MS;
    const isAwaited = (key: string): boolean => federation.inspector.figures(key) === undefined;
    for (let awaited = keys.filter(isAwaited); awaited.length > 0; awaited = awaited.filter(isAwaited)) {
      if (runtime.clock.now() >= endMs) return;
      await sleep(runtime.clock, LOOK_MS);
    }
  }
}
