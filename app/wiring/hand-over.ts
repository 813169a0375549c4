import type { RunningFederation } from '../../broker/index.ts';
import type { Topology } from '../../topology/index.ts';
import type { HandOver } from '../http/api/index.ts';
import { within } from './teardown.ts';

/** Starts draining and waits, at most so long, for the entities to move. With nobody to take them, does nothing. */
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
