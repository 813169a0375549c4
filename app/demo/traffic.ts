/** A sensor and its reader, so that the console has rates to show. Each moves on when its broker dies. */
import { setTimeout as sleep } from 'node:timers/promises';
import amqplib, { type Channel } from 'amqplib';
import type { Cluster } from '../../bench/index.ts';

const QUEUE = 'readings';
const BEAT_MS = 100;
const RETRY_MS = 250;
const MOST_KEPT = 1000;

/** Sets a client up on a channel, and gives what it does at each beat. */
type Role = (channel: Channel) => Promise<() => void>;

const sensor: Role = async (channel) => {
  let isFull = false;
  channel.on('drain', () => {
    isFull = false;
  });
  return () => {
    const wave = Math.sin(performance.now() / 4000);
    const body = Buffer.from(JSON.stringify({ sensor: 'river-7', level_cm: Math.round(240 + 30 * wave) }));
    for (let left = Math.round(3 + wave + Math.random() - 0.5); left > 0 && !isFull; left--)
      isFull = !channel.sendToQueue(QUEUE, body, { persistent: true, contentType: 'application/json' });
  };
};

const reader: Role = async (channel) => {
  await channel.consume(QUEUE, () => undefined, { noAck: true });
  return () => undefined;
};

async function work(url: string, role: Role, signal: AbortSignal): Promise<void> {
  const connection = await amqplib.connect(url);
  let isOpen = true;
  const end = (): void => {
    isOpen = false;
  };
  connection.on('error', end).on('close', end);
  try {
    const channel = await connection.createChannel();
    channel.on('error', end).on('cancel', end);
    await channel.assertQueue(QUEUE, { durable: true, maxLength: MOST_KEPT });
    const beat = await role(channel);
    while (isOpen) {
      beat();
      await sleep(BEAT_MS, undefined, { signal });
    }
  } finally {
    connection.close().catch(() => undefined);
  }
}

async function keepWorking(
  cluster: Cluster,
  favourite: string,
  role: Role,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    const broker = [cluster.broker(favourite), ...cluster.brokers].find(({ ready }) => ready);
    if (broker !== undefined) await work(broker.amqpUrl, role, signal).catch(() => undefined);
    await sleep(RETRY_MS, undefined, { signal }).catch(() => undefined);
  }
}

/** Returns the way to stop it. */
export function startTrickle(cluster: Cluster): () => void {
  const stop = new AbortController();
  void keepWorking(cluster, 'a', sensor, stop.signal);
  void keepWorking(cluster, 'c', reader, stop.signal);
  return () => stop.abort();
}
