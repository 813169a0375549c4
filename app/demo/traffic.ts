/** A publisher and a consumer that give the demo's console rates to show. Each reconnects when its broker dies. */
import { setTimeout as sleep } from 'node:timers/promises';
import amqplib, { type Channel } from 'amqplib';
import type { Cluster } from '../../bench/index.ts';

const QUEUE = 'readings';
const TICK_MS = 100;
const RETRY_MS = 250;
const MOST_KEPT = 1000;

/** Sets a client up on a channel, and returns what it does at each tick. */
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
    const tick = await role(channel);
    while (isOpen) {
      tick();
      await sleep(TICK_MS, undefined, { signal });
    }
  } finally {
    connection.close().catch(() => undefined);
  }
}

async function keepWorking(
  cluster: Cluster,
  preferred: string,
  role: Role,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    const broker = [cluster.broker(preferred), ...cluster.brokers].find(({ ready }) => ready);
    if (broker !== undefined) await work(broker.amqpUrl, role, signal).catch(() => undefined);
    await sleep(RETRY_MS, undefined, { signal }).catch(() => undefined);
  }
}

/** Starts both clients, and returns a function that stops them. */
export function startBackgroundTraffic(cluster: Cluster): () => void {
  const stop = new AbortController();
  void keepWorking(cluster, 'a', sensor, stop.signal);
  void keepWorking(cluster, 'c', reader, stop.signal);
  return () => stop.abort();
}
