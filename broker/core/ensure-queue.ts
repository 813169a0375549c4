import type { Table } from '../codec/amqp091/index.ts';
import type { Client } from './client.ts';
import { BrokerError } from './errors.ts';

/** Declares a durable queue if there is none of that name. One that exists is taken as it is. */
export async function ensureQueue(client: Client, name: string, table: Table = new Map()): Promise<void> {
  // The home needn't be asked for counts that nobody reads.
  if (client.describeQueue(name)?.exclusive === false) return;
  try {
    await client.checkQueue(name);
  } catch (error) {
    if (!(error instanceof BrokerError) || error.kind !== 'NOT_FOUND') throw error;
    await client.declareQueue({ name, durable: true, exclusive: false, autoDelete: false, arguments: table });
  }
}
