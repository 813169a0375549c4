import type { Directory, MemberRecord } from './directory.ts';
import type { BrokerId, Distance } from './mesh.ts';

/** What a hop costs beside its delay: a relay's work. A detour must save more than this. */
const HOP_COST_MS = 10;

export interface Route {
  readonly id: BrokerId;
  readonly boot: number;
  readonly distance: Distance;
  /** The route to the last relay; undefined for this broker itself. */
  readonly previous: Route | undefined;
}

/** Visits the neighbours that name this very boot in turn: a link counts only if both ends vouch for it. */
export function eachNeighbour(
  directory: Directory,
  record: MemberRecord,
  visit: (neighbour: MemberRecord, rttMs: number) => void,
): void {
  record.links.forEach((rttMs, boot) => {
    const neighbour = directory.ofBoot(boot);
    if (neighbour?.links.has(record.boot)) visit(neighbour, rttMs);
  });
}

function costOf({ hops, ms }: Distance): number {
  return ms + hops * HOP_COST_MS;
}

/**
 * The cheapest route to every reachable broker. Hops cost much alike, so visiting breadth first, and
 * again where a cheaper way turns up, does less work than keeping a heap.
 */
export function findRoutes(directory: Directory, self: BrokerId): Map<BrokerId, Route> {
  const { boot } = directory.get(self) as MemberRecord;
  const start: Route = { id: self, boot, distance: { hops: 0, ms: 0 }, previous: undefined };
  const routes = new Map([[self, start]]);
  const queue = [start];
  for (const previous of queue) {
    if (routes.get(previous.id) !== previous) continue;
    eachNeighbour(directory, directory.get(previous.id) as MemberRecord, ({ member }, rttMs) => {
      const distance = { hops: previous.distance.hops + 1, ms: previous.distance.ms + rttMs };
      const known = routes.get(member.id);
      if (known !== undefined && costOf(known.distance) <= costOf(distance)) return;
      const route = { id: member.id, boot: member.boot, distance, previous };
      routes.set(member.id, route);
      queue.push(route);
    });
  }
  return routes;
}

/** Boot ids from this broker to the route's end. */
export function pathOf(route: Route): number[] {
  const path = [];
  for (let step: Route | undefined = route; step !== undefined; step = step.previous) path.push(step.boot);
  return path.reverse();
}
