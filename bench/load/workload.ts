import { poll, waitFor } from '../wait.ts';
import type { Protocol } from './connections.ts';
import { type Consumer, type ConsumerOptions, startConsumer } from './consumer.ts';
import { Ledger, type LedgerReport } from './ledger.ts';
import { type Publisher, startPublisher } from './publisher.ts';

const DRAIN_TIMEOUT_MS = 30_000;

interface WorkloadOptions {
  /** The queue must exist already. */
  readonly queue: string;
  readonly publishUrl: string;
  readonly consumeUrl: string;
  readonly consumerProtocol: Protocol;
  readonly perSecond: number;
  /** Messages published before the consumer starts. The consumer keeps the publisher's pace, so the backlog stays. */
  readonly backlog: number;
  readonly prefetch: number;
}

export interface WorkloadReport extends LedgerReport {
  /** The most publishes that waited for a confirm at once, after the backlog. */
  readonly mostUnconfirmed: number;
  /** What happened to each client that was dropped. */
  readonly dropped: readonly string[];
}

/** Any number of publishers and consumers of one queue, on any brokers, which share one ledger. */
export class Workload {
  readonly ledger = new Ledger();
  readonly publishers: Publisher[] = [];
  readonly consumers: Consumer[] = [];

  constructor(readonly queue: string) {}

  /** Says why each dropped client was dropped. */
  get dropped(): string[] {
    return Object.entries({ publisher: this.publishers, consumer: this.consumers }).flatMap(
      ([role, clients]) =>
        clients.flatMap(({ dropped }) =>
          dropped === undefined ? [] : `the ${role} was dropped: ${dropped}`,
        ),
    );
  }

  async publishAt(url: string, perSecond: number): Promise<Publisher> {
    const publisher = await startPublisher(url, this.queue, this.ledger);
    this.publishers.push(publisher);
    publisher.setRate(perSecond);
    return publisher;
  }

  async consumeAt(url: string, prefetch: number, more?: Partial<ConsumerOptions>): Promise<Consumer> {
    const consumer = await startConsumer(url, this.queue, this.ledger, {
      protocol: '0-9-1',
      prefetch,
      ...more,
    });
    this.consumers.push(consumer);
    return consumer;
  }

  /** Resolves once `count` more messages have been confirmed, and as many delivered. Rejects if a client is dropped. */
  async advance(count: number): Promise<void> {
    const from = this.ledger.report();
    await waitFor(`${count} more messages to be confirmed and delivered`, () => {
      if (this.dropped.length > 0) throw new Error(this.dropped.join(', and '));
      const now = this.ledger.counts;
      return Math.min(now.confirmed - from.confirmed, now.delivered - from.delivered) >= count;
    });
  }

  /** Stops publishing and waits for the outstanding messages. Those still missing afterwards count as lost. */
  async drain(timeoutMs = DRAIN_TIMEOUT_MS): Promise<void> {
    for (const publisher of this.publishers) publisher.setRate(0);
    const isDrained = (): boolean =>
      this.ledger.counts.lost === 0 && this.publishers.every(({ unconfirmed }) => unconfirmed === 0);
    await poll(() => isDrained() || this.dropped.length > 0, timeoutMs);
  }

  /** Lets the consumers take the backlog at full speed, drains, and disconnects. */
  async finish(timeoutMs?: number): Promise<WorkloadReport> {
    for (const consumer of this.consumers) consumer.hurry();
    await this.drain(timeoutMs);
    await this.close();
    const mostUnconfirmed = Math.max(0, ...this.publishers.map((each) => each.mostUnconfirmed));
    return { ...this.ledger.report(), mostUnconfirmed, dropped: this.dropped };
  }

  async close(): Promise<void> {
    await Promise.all([...this.publishers, ...this.consumers].map((client) => client.close()));
  }
}

async function publishBacklog(
  { publishUrl, queue, backlog }: WorkloadOptions,
  ledger: Ledger,
): Promise<void> {
  const filler = await startPublisher(publishUrl, queue, ledger);
  try {
    await waitFor('the backlog to be confirmed', () => {
      const { sent, confirmed, refused } = ledger.counts;
      if (filler.dropped !== undefined)
        throw new Error(`the backlog's publisher was dropped: ${filler.dropped}`);
      if (refused > 0) throw new Error(`the broker refused ${refused} messages of the backlog`);
      filler.burst(backlog - sent);
      return confirmed === backlog;
    });
  } finally {
    await filler.close();
  }
}

/** Starts a workload of one publisher and one consumer at a steady rate, behind a backlog. */
export async function startWorkload(options: WorkloadOptions): Promise<Workload> {
  const { queue, perSecond, prefetch, consumerProtocol: protocol } = options;
  const workload = new Workload(queue);
  await publishBacklog(options, workload.ledger);
  const publisher = await workload.publishAt(options.publishUrl, 0);
  await workload.consumeAt(options.consumeUrl, prefetch, { protocol, perSecond });
  publisher.setRate(perSecond);
  return workload;
}
