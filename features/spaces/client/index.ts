/** `oigy/spaces`: a typed client for tuple spaces, over the brokers' HTTP API. docs/features/spaces.md is its manual. */
import { Brokers } from './brokers.ts';
import { cancelling } from './cancel.ts';
import { operationsOn } from './operations.ts';
import { transact } from './transaction.ts';
import type { Space, SpaceOptions } from './types.ts';
import { watch } from './watch.ts';

export type { Json, Matched, Space, SpaceEvent, SpaceOptions, Template, Tuple, Tuples } from './types.ts';
export { SpaceError } from './types.ts';

/** It connects when it is first used, and keeps no program running while it is idle. */
export function openSpace(name: string, options: SpaceOptions = {}): Space {
  const brokers = new Brokers(name, options);
  return {
    ...operationsOn(async (call) => (await brokers.call(call)).answer, cancelling(brokers)),
    watch: (template, watching) => watch(brokers, { template, on: watching?.on }, watching?.signal),
    transaction: (work, leasing) => transact(brokers, work, leasing?.leaseMs),
    close: () => brokers.close(),
  };
}
