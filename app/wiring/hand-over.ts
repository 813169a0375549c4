import type { RunningFederation } from '../../broker/index.ts';
import type { Topology } from '../../topology/index.ts';
import type { HandOver } from '../http/api/index.ts';
import { within } from './teardown.ts';

/**
 * Marks this broker as draining, and waits up to `withinMs` for its queues and exchanges to move to other brokers. It
 * does nothing if no broker could take them. Both a stop and `oigy drain` use it.
 */
export async function handOver(
  topology: Topology,
  federation: RunningFederation,
  withinMs: number,
): Promise<HandOver> {
  const self = topology.self.id;
  const hasTaker = topology
    .members()
    .some(({ id, draining }) => id !== self && !draining && topology.reachable(id));
  if (hasTaker) {
    topology.setDraining(true);
    await within(withinMs, federation.handOver());
  }
  return { hasTaker, left: federation.entities.homedAt(self).length };
}
