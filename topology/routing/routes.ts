/**
 * Computes routes from the directory's graph. A route costs its round-trip time plus a charge for each hop, and far
 * larger charges for links that are thin or cost money.
 */
import {
  type Directory,
  type Edge,
  groupOf,
  METERED,
  rateOf,
  SPENT,
  THIN,
  type Vertex,
} from '../membership/index.ts';
import type { BrokerId, Distance, Hop } from '../mesh.ts';

/** What a hop costs beside its delay: a relay's work. A detour must save more than this. */
const HOP_COST_MS = 10;
/** A thin link costs more than any fast detour, and also the time that it takes to carry so many bytes. */
const THIN_COST_MS = 10_000;
const THIN_COST_BYTES = 4096;
/** Each of these outweighs any likely sum of those before it, so they act as ranks. */
const METERED_COST_MS = 1e7;
const MOBILE_RELAY_COST_MS = 1e9;
const SPENT_COST_MS = 1e11;

export interface Route {
  readonly id: BrokerId;
  readonly boot: number;
  readonly distance: Distance;
  /** Whether its last link is far, and whether any is. */
  readonly isFarHop: boolean;
  readonly isFar: boolean;
  /** The flags of all its links' grades. */
  readonly flags: number;
  /** The route to the last relay; undefined for this broker itself. */
  readonly previous: Route | undefined;
}

function costOf({ rttMs, grade }: Edge): number {
  const plainMs = rttMs + HOP_COST_MS;
  if (grade === 0) return plainMs;
  const thinMs = grade & THIN ? THIN_COST_MS + (1000 * THIN_COST_BYTES) / rateOf(grade) : 0;
  return plainMs + thinMs + (grade & METERED ? METERED_COST_MS : 0) + (grade & SPENT ? SPENT_COST_MS : 0);
}

function extend(previous: Route | undefined, last: Edge | undefined, { record }: Vertex): Route {
  const { id, boot } = record.member;
  if (previous === undefined || last === undefined)
    return { id, boot, distance: { hops: 0, ms: 0 }, isFarHop: false, isFar: false, flags: 0, previous };
  const distance = { hops: previous.distance.hops + 1, ms: previous.distance.ms + last.rttMs };
  const isFarHop = last.isFar;
  const flags = previous.flags | (last.grade & (THIN | METERED | SPENT));
  return { id, boot, distance, isFarHop, isFar: previous.isFar || isFarHop, flags, previous };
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

/** The cheapest route to every reachable broker, by Dijkstra's algorithm. The `shunned` count as down. */
export function findRoutes(
  directory: Directory,
  self: BrokerId,
  shunned: readonly BrokerId[] = [],
): Map<BrokerId, Route> {
  const start = directory.vertex(self);
  const costs = new Float64Array(directory.size).fill(Infinity);
  const lastEdges = new Array<Edge | undefined>(directory.size);
  const relays = new Array<Route | undefined>(directory.size);
  const routes = new Map<BrokerId, Route>();
  let ownGroup: ReadonlySet<Vertex> | undefined;
  for (const id of shunned) costs[directory.vertex(id).index] = 0;
  costs[start.index] = 0;
  for (const frontier = [start]; frontier.length > 0; ) {
    const vertex = takeCheapest(frontier, costs);
    const route = extend(relays[vertex.index], lastEdges[vertex.index], vertex);
    routes.set(route.id, route);
    const relayMs = vertex.record.member.mobile && vertex !== start ? MOBILE_RELAY_COST_MS : 0;
    for (const edge of directory.edges(vertex)) {
      const { to } = edge;
      const cost = (costs[vertex.index] as number) + relayMs + costOf(edge);
      if (cost >= (costs[to.index] as number)) continue;
      // No route leaves the site for a broker that its own links lead to.
      if (edge.joinsSites && (ownGroup ??= groupOf(directory, start)).has(to)) continue;
      if (costs[to.index] === Infinity) frontier.push(to);
      costs[to.index] = cost;
      lastEdges[to.index] = edge;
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
