import { hash } from 'node:crypto';
import type { BrokerProcess } from '../cluster/index.ts';
import { Ledger } from '../load/index.ts';
import { sum } from '../report/index.ts';
import { readings } from './bodies.ts';
import { channelTo } from './federation.ts';
import type { Trial } from './trial.ts';

const PROPERTIES = { persistent: true, contentType: 'application/json' };

/** One publisher's messages, with a ledger for each queue that should get them. It knows a message by its hash. */
export class Stream {
  readonly ledgers: ReadonlyMap<string, Ledger>;
  /** For each message that was confirmed, and for each first delivery, the time since its publish. */
  readonly confirmMs: number[] = [];
  readonly deliveryMs: number[] = [];
  private readonly sent = new Map<string, { number: number; atMs: number }>();

  constructor(
    private readonly trial: Trial,
    queues: readonly string[],
    private readonly publish: (body: Buffer, onConfirm: () => void) => void,
    private readonly nextBody = readings(trial.random),
  ) {
    this.ledgers = new Map(queues.map((queue) => [queue, new Ledger()]));
  }

  /** Publishes persistent messages with confirms to `amq.topic`, by a key that leads to the queues. */
  static async from(
    trial: Trial,
    broker: BrokerProcess,
    key: string,
    queues = [key],
    nextBody?: () => Buffer,
  ): Promise<Stream> {
    const channel = await channelTo(trial, broker);
    const publish = (body: Buffer, onConfirm: () => void): void =>
      void channel.publish('amq.topic', key, body, PROPERTIES, (error) => error || onConfirm());
    return new Stream(trial, queues, publish, nextBody);
  }

  get isConfirmed(): boolean {
    return this.confirmMs.length === this.sent.size;
  }

  get isDelivered(): boolean {
    return this.deliveryMs.length === this.sent.size * this.ledgers.size;
  }

  send(body = this.nextBody()): void {
    const [number, atMs] = [this.sent.size, performance.now()];
    this.sent.set(hash('sha1', body), { number, atMs });
    for (const ledger of this.ledgers.values()) ledger.enter(1);
    this.publish(body, () => this.confirmMs.push(performance.now() - atMs));
  }

  /** Sends so many messages, evenly over this time. */
  async sendOver(count: number, ms: number): Promise<void> {
    const startMs = performance.now();
    for (let number = 1; number <= count; number++) {
      this.send();
      const aheadMs = startMs + (number * ms) / count - performance.now();
      if (aheadMs > 0) await this.trial.sleep(aheadMs);
    }
  }

  /** Records a delivery. Returns false if the body isn't one of this stream's. */
  arrive(queue: string, body: Buffer, redelivered: boolean): boolean {
    const [message, nowMs] = [this.sent.get(hash('sha1', body)), performance.now()];
    if (message !== undefined && this.ledgers.get(queue)?.arrive(message.number, redelivered, nowMs))
      this.deliveryMs.push(nowMs - message.atMs);
    return message !== undefined;
  }
}

/** Starts a consumer with amqplib's defaults, so without a prefetch limit. It acknowledges each message at once. */
export async function consume(
  trial: Trial,
  broker: BrokerProcess,
  queue: string,
  streams: readonly Stream[],
): Promise<{ close(): Promise<void> }> {
  const channel = await channelTo(trial, broker);
  let isOpen = true;
  trial.defer(() => (isOpen = false));
  await channel.consume(queue, (message) => {
    if (message === null || !isOpen) return;
    if (!streams.some((stream) => stream.arrive(queue, message.content, message.fields.redelivered)))
      trial.record(`Damaged message in ${queue}`, 1, { atMost: 0 });
    channel.ack(message);
  });
  return {
    close() {
      isOpen = false;
      return channel.close();
    },
  };
}

export function total(streams: readonly Stream[], count: keyof Ledger['counts']): number {
  return sum(streams.flatMap(({ ledgers }) => Array.from(ledgers.values(), ({ counts }) => counts[count])));
}

/**
 * Waits until all is confirmed and delivered, and records what is missing or out of order. After a broker's failure,
 * `mayRepeat` allows duplicates that are flagged as redelivered.
 */
export async function audit(
  trial: Trial,
  streams: readonly Stream[],
  { timeoutMs, mayRepeat = false }: { timeoutMs?: number; mayRepeat?: boolean } = {},
): Promise<void> {
  await trial.until(() => streams.every((each) => each.isConfirmed && each.isDelivered), timeoutMs);
  const confirmed = sum(streams.map(({ confirmMs, ledgers }) => confirmMs.length * ledgers.size));
  const sent = total(streams, 'sent');
  trial.record('Delivered', total(streams, 'delivered'), { atLeast: sent });
  const faults = {
    Unconfirmed: sent - confirmed,
    'Out of order': total(streams, 'reordered'),
    'Repeated without a flag': total(streams, 'unflaggedTwice'),
  };
  for (const [measure, count] of Object.entries(faults))
    if (count > 0) trial.record(measure, count, { atMost: 0 });
  const repeated = total(streams, 'duplicates');
  if (mayRepeat || repeated > 0) trial.record('Repeated', repeated, mayRepeat ? {} : { atMost: 0 });
}
