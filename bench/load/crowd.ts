import { poll } from '../wait.ts';
import { type Consumer, startConsumer } from './consumer.ts';
import { Ledger } from './ledger.ts';
import { type Publisher, startPublisher } from './publisher.ts';
import { advance, DRAIN_PATIENCE_MS } from './workload.ts';

/** Any number of publishers and consumers of one queue, on any brokers, with one ledger between them. */
export class Crowd {
  readonly ledger = new Ledger();
  readonly publishers: Publisher[] = [];
  readonly consumers: Consumer[] = [];

  constructor(readonly queue: string) {}

  /** Why each client was dropped, of those that were. */
  get dropped(): string[] {
    return [...this.publishers, ...this.consumers].flatMap(({ dropped }) => dropped ?? []);
  }

  /** Whether every publish has been answered, and every confirmed message delivered. */
  get isDrained(): boolean {
    return this.publishers.every(({ unconfirmed }) => unconfirmed === 0) && this.ledger.report().lost === 0;
  }

  async publishAt(url: string, perSecond: number): Promise<Publisher> {
    const publisher = await startPublisher(url, this.queue, this.ledger);
    this.publishers.push(publisher);
    publisher.setRate(perSecond);
    return publisher;
  }

  async consumeAt(url: string, prefetch: number): Promise<Consumer> {
    const consumer = await startConsumer(url, this.queue, this.ledger, { protocol: '0-9-1', prefetch });
    this.consumers.push(consumer);
    return consumer;
  }

  advance(count: number): Promise<void> {
    return advance(this.ledger, count, () => this.dropped);
  }

  stopPublishing(): void {
    for (const publisher of this.publishers) publisher.setRate(0);
  }

  /** Stops publishing and waits for what is outstanding. What is missing then is lost. */
  async drain(): Promise<void> {
    this.stopPublishing();
    await poll(() => this.isDrained || this.dropped.length > 0, DRAIN_PATIENCE_MS);
  }

  async close(): Promise<void> {
    await Promise.all([...this.publishers, ...this.consumers].map((client) => client.close()));
  }
}
