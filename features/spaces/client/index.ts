/** `oigy/spaces`: a typed client for tuple spaces, over the brokers' HTTP API. docs/features/spaces.md is its manual. */
import { FailoverClient } from './failover.ts';
import { cancelling } from './cancel.ts';
import { operationsOn } from './operations.ts';
import { transact } from './transaction.ts';
import type { Space, SpaceOptions } from './types.ts';
import { watch } from './watch.ts';

export type { Json, Matched, Space, SpaceEvent, SpaceOptions, Template, Tuple, Tuples } from './types.ts';
export { SpaceError } from './types.ts';

/** It connects when it is first used, and keeps no program running while it is idle. */
export function openSpace(name: string, options: SpaceOptions = {}): Space {
  const client = new FailoverClient(name, options);
  return {
    ...operationsOn(async (call) => (await client.call(call)).answer, cancelling(client)),
    watch: (template, watching) => watch(client, { template, on: watching?.on }, watching?.signal),
    transaction: (work, leasing) => transact(client, work, leasing?.leaseMs),
    close: () => client.close(),
  };
}
