import type { Cluster } from '../cluster/index.ts';
import { declareDurableQueue } from './connections.ts';

const ATTEMPTS = 64;

/**
 * Declares a durable queue with this home and standby, and returns its name. A queue's standby follows from its name,
 * so this tries names that start with `stem` until one fits.
 */
export async function queueOn(
  cluster: Cluster,
  home: string,
  standby: string,
  stem: string,
  declare: (url: string, queue: string) => Promise<unknown> = declareDurableQueue,
): Promise<string> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const queue = `${stem}-${attempt}`;
    await declare(cluster.broker(home).amqpUrl, queue);
    const { members } = await cluster.placed(home, queue, (row) => row.members.length >= 2);
    if (members.includes(standby)) return queue;
  }
  throw new Error(`no queue on ${home} got ${standby} as its standby`);
}
