/** Computes routes from the directory's graph. A route costs its round-trip time plus a charge for each hop. */
import type { Directory, Vertex } from '../membership/index.ts';
import type { BrokerId, Distance, Hop } from '../mesh.ts';

/** What a hop costs beside its delay: a relay's work. A detour must save more than this. */
const HOP_COST_MS = 10;

export interface Route {
  readonly id: BrokerId;
  readonly boot: number;
  readonly distance: Distance;
  /** Whether its last link joins two sites. */
  readonly isFarHop: boolean;
  /** The route to the last relay; undefined for this broker itself. */
  readonly previous: Route | undefined;
}

/** Removes and returns the cheapest. A federation's frontier is too short for a heap to pay. */
function takeCheapest(frontier: Vertex[], costs: Float64Array): Vertex {
  let best = 0;
  let bestCost = Infinity;
  for (let place = 0; place < frontier.length; place++) {
    const cost = costs[(frontier[place] as Vertex).index] as number;
    if (cost >= bestCost) continue;
    best = place;
    bestCost = cost;
  }
  return frontier.splice(best, 1)[0] as Vertex;
}

/** The cheapest route to every reachable broker, by Dijkstra's algorithm. */
export function findRoutes(directory: Directory, self: BrokerId): Map<BrokerId, Route> {
  const start = directory.vertex(self);
  const costs = new Float64Array(directory.size).fill(Infinity);
  const lastRttMs = new Float64Array(directory.size);
  const relays = new Array<Route | undefined>(directory.size);
  const routes = new Map<BrokerId, Route>();
  costs[start.index] = 0;
  for (const frontier = [start]; frontier.length > 0; ) {
    const vertex = takeCheapest(frontier, costs);
    const previous = relays[vertex.index];
    const hops = previous === undefined ? 0 : previous.distance.hops + 1;
    const ms = (previous?.distance.ms ?? 0) + (lastRttMs[vertex.index] as number);
    const { id, boot, subnet } = vertex.record.member;
    const isFarHop = previous !== undefined && directory.vertex(previous.id).record.member.subnet !== subnet;
    const route = { id, boot, distance: { hops, ms }, isFarHop, previous };
    routes.set(id, route);
    for (const { to, rttMs } of directory.edges(vertex)) {
      const cost = (costs[vertex.index] as number) + rttMs + HOP_COST_MS;
      if (cost >= (costs[to.index] as number)) continue;
      if (costs[to.index] === Infinity) frontier.push(to);
      costs[to.index] = cost;
      lastRttMs[to.index] = rttMs;
      relays[to.index] = route;
    }
  }
  return routes;
}

export function hopsOf({ id, distance, isFarHop, previous }: Route): Hop[] {
  if (previous === undefined) return [];
  return [
    ...hopsOf(previous),
    { from: previous.id, to: id, rttMs: distance.ms - previous.distance.ms, isFar: isFarHop },
  ];
}

/** Boot ids from this broker to the route's end. */
export function pathOf(route: Route): number[] {
  const path = [];
  for (let step: Route | undefined = route; step !== undefined; step = step.previous) path.push(step.boot);
  return path.reverse();
}
