/**
 * Central recovery: one landmark in each subnet keeps the wills and distance vectors of its brokers, and
 * makes and carries out the plan alone. Its successor does the same for the landmark.
 */
import { type Recovery, RecoveryAgent, type RecoveryOptions } from '../recovery/index.ts';
import { watcherOf } from './election.ts';
import { Pinger } from './pinger.ts';
import { DistanceTable } from './table.ts';

export { succession } from './election.ts';

export function startLandmark(options: RecoveryOptions): Recovery {
  const { runtime, topology } = options;
  const table = new DistanceTable((author) => agent.willOf(author));
  const pinger = new Pinger(runtime.clock, topology, table);
  const agent: RecoveryAgent = new RecoveryAgent(options, {
    name: 'landmark',
    tolerance: 1,
    watchers: () => [watcherOf(topology)].filter((id) => id !== undefined),
    measured: (from, to) => table.get(from, to),
    stop: () => pinger.stop(),
  });
  return agent;
}
