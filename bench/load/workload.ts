import { poll, waitFor } from '../wait.ts';
import type { Protocol } from './connections.ts';
import { startConsumer } from './consumer.ts';
import { Ledger, type LedgerReport } from './ledger.ts';
import { startPublisher } from './publisher.ts';

export interface WorkloadOptions {
  /** It must exist. */
  readonly queue: string;
  readonly publishUrl: string;
  readonly consumeUrl: string;
  readonly consumerProtocol: Protocol;
  readonly perSecond: number;
  /** Published before the consumer starts. It then consumes as fast as the publisher sends, so this stays. */
  readonly backlog: number;
  readonly prefetch: number;
}

export interface WorkloadReport extends LedgerReport {
  /** The most publishes that waited for a confirm at once, after the backlog. */
  readonly mostUnconfirmed: number;
  /** What happened to each client that was dropped. */
  readonly dropped: readonly string[];
}

export interface Workload {
  readonly ledger: Ledger;
  /** Resolves once so many more messages have been confirmed, and as many delivered. */
  advance(count: number): Promise<void>;
  /** Stops publishing, waits for what is outstanding, and disconnects. What is missing then is lost. */
  finish(patienceMs?: number): Promise<WorkloadReport>;
  /** Disconnects without waiting. */
  close(): Promise<void>;
}

export const DRAIN_PATIENCE_MS = 30_000;

/** Resolves once so many more messages have been confirmed, and as many delivered. Rejects if a client is dropped. */
export async function advance(ledger: Ledger, count: number, dropped: () => string[]): Promise<void> {
  const from = ledger.report();
  await waitFor(`${count} more messages to be confirmed and delivered`, () => {
    if (dropped().length > 0) throw new Error(dropped().join(', and '));
    const now = ledger.report();
    return Math.min(now.confirmed - from.confirmed, now.delivered - from.delivered) >= count;
  });
}

async function fill({ publishUrl, queue, backlog }: WorkloadOptions, ledger: Ledger): Promise<void> {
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

/** One publisher and one consumer at a steady rate, with a ledger between them. */
export async function startWorkload(options: WorkloadOptions): Promise<Workload> {
  const { queue, perSecond, prefetch, consumerProtocol: protocol } = options;
  const ledger = new Ledger();
  await fill(options, ledger);
  const publisher = await startPublisher(options.publishUrl, queue, ledger);
  const consumer = await startConsumer(options.consumeUrl, queue, ledger, { protocol, prefetch, perSecond });
  publisher.setRate(perSecond);

  const dropped = (): string[] =>
    Object.entries({ publisher, consumer }).flatMap(([role, client]) =>
      client.dropped === undefined ? [] : [`the ${role} was dropped: ${client.dropped}`],
    );
  const close = async (): Promise<void> => {
    await Promise.all([publisher.close(), consumer.close()]);
  };
  return {
    ledger,
    close,
    advance: (count) => advance(ledger, count, dropped),
    async finish(patienceMs = DRAIN_PATIENCE_MS) {
      publisher.setRate(0);
      consumer.hurry();
      const isDone = (): boolean => publisher.unconfirmed === 0 && ledger.report().lost === 0;
      await poll(() => isDone() || dropped().length > 0, patienceMs);
      await close();
      return { ...ledger.report(), mostUnconfirmed: publisher.mostUnconfirmed, dropped: dropped() };
    },
  };
}
