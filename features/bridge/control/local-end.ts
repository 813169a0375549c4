/** Access to this federation's end of a bridge, for the code that sets bridges up and starts them. */
import type { BindingDeclaration, Client, RunningCore, RunningFederation } from '../../../broker/index.ts';
import type { Runtime } from '../../../runtime/index.ts';
import { type BridgeDefinition, keysOf, sourceOf } from './definition.ts';

export interface BridgeParts {
  readonly runtime: Runtime;
  readonly federation: RunningFederation;
  readonly core: RunningCore;
  /** The factor by which this broker's memory limit shrinks its windows, from 0 to 1. */
  readonly windowShare?: number;
}

/** Connects with the permissions of a user, or with all permissions if none is given. */
export function connectAs({ core }: BridgeParts, vhost: string, user?: string): Client {
  return user === undefined
    ? core.connectAsBroker(vhost)
    : core.connectForRequest({ name: user, administrator: false }, vhost);
}

export async function using(client: Client, act: (client: Client) => Promise<void>): Promise<void> {
  try {
    await act(client);
  } finally {
    client.close();
  }
}

/** The local bindings that a bridge needs. It has some only if its source is a local exchange. */
export function bindingsOf(bridge: BridgeDefinition | undefined): BindingDeclaration[] {
  const source = bridge && sourceOf(bridge);
  if (source?.exchange === undefined || source.url !== undefined) return [];
  const ends = { source: source.exchange, destination: source.queue as string, arguments: new Map() };
  return keysOf(source).map((routingKey) => ({ ...ends, destinationKind: 'queue', routingKey }));
}

/** The size of the largest message that a queue accepts when it is empty. */
export function capacityOf({ core, federation }: BridgeParts, vhost: string, queue: string): number {
  const record = federation.catalog.queues.get(vhost, queue);
  if (record === undefined) return Infinity;
  const { overflow = 'drop-head', maxBytes = Infinity } = core.management.queueSettings(record.definition);
  return overflow === 'drop-head' ? Infinity : maxBytes;
}
