/** The route `/api/topology`, which gives the federation as a graph for the console's map. */
import { succession } from '../../../landmark/index.ts';
import type { Watch } from '../../../recovery/index.ts';
import type { Clock } from '../../../runtime/index.ts';
import type { BrokerId, Member, Topology } from '../../../topology/index.ts';
import type { BrokerRow, LinkRow, TopologyView } from '../../console/index.ts';
import { byFields, ok, type Route, routesFor } from '../route.ts';
import type { Parts } from './parts.ts';

interface Sources extends Pick<Parts, 'topology' | 'recovery'> {
  readonly clock: Clock;
  readonly links: Pick<Parts['links'], 'absences'>;
  readonly catalog: Pick<Parts['federation']['catalog'], 'queues' | 'exchanges'>;
}

const hundredths = (value: number): number => Math.round(value * 100) / 100;

/**
 * Pairs up the links that each broker announces. One that only one end names, between reachable brokers, is just
 * opening or closing and is left out.
 */
function linksIn(topology: Topology): LinkRow[] {
  const announced = new Map(topology.members().map(({ id }) => [id, topology.linksOf(id)]));
  return [...announced].flatMap(([from, links]) =>
    links.flatMap(({ to, rttMs }): LinkRow[] => {
      const back = announced.get(to)?.find((link) => link.to === from);
      const [isNear, isOtherNear] = [topology.reachable(from), topology.reachable(to)];
      if (back === undefined)
        return !isNear && isOtherNear ? [{ from, to, state: 'down', round_trip_ms: null }] : [];
      if (from > to) return [];
      const state = isNear && isOtherNear ? 'up' : 'unknown';
      return [{ from, to, state, round_trip_ms: hundredths((rttMs + back.rttMs) / 2) }];
    }),
  );
}

/** Numbers the connected groups of brokers. The group that this broker reaches is 0. */
function islandsIn(topology: Topology, links: readonly LinkRow[]): Map<BrokerId, number> {
  const ids = topology.members().map(({ id }) => id);
  const islands = new Map(ids.filter((id) => topology.reachable(id)).map((id) => [id, 0]));
  const beyond = links.filter(({ state }) => state === 'unknown');
  let count = 0;
  for (const first of ids) {
    if (islands.has(first)) continue;
    count++;
    const group = new Set([first]);
    for (const id of group) {
      islands.set(id, count);
      for (const { from, to } of beyond) {
        const other = from === id ? to : to === id ? from : undefined;
        if (other !== undefined && !islands.has(other)) group.add(other);
      }
    }
  }
  return islands;
}

/**
 * Finds the acting landmark of each subnet in which some broker relies on one. Far brokers aren't asked for their
 * mode, and are taken to have this broker's.
 */
function landmarksIn(topology: Topology, watches: ReadonlyMap<BrokerId, Watch>): Set<BrokerId | undefined> {
  const modeOf = (id: BrokerId): string | undefined =>
    watches.get(topology.isFar(id) ? topology.self.id : id)?.mode;
  const reliant = topology.members().filter(({ id }) => modeOf(id) === 'landmark');
  const subnets = new Set(reliant.map(({ subnet }) => subnet));
  return new Set([...subnets].map((subnet) => succession(topology, subnet)[0]));
}

function countByHome(
  records: Iterable<{ readonly placement: { readonly home: BrokerId } }>,
): Map<BrokerId, number> {
  const counts = new Map<BrokerId, number>();
  for (const { placement } of records) counts.set(placement.home, (counts.get(placement.home) ?? 0) + 1);
  return counts;
}

async function viewOf(
  { topology, recovery, catalog, links: siteLinks }: Sources,
  lostMsAgo: (id: BrokerId) => number | null,
): Promise<TopologyView> {
  const watches = await recovery.watches();
  const links = linksIn(topology);
  const islands = islandsIn(topology, links);
  const absences = siteLinks.absences();
  const landmarks = landmarksIn(topology, watches);
  const queues = countByHome(catalog.queues.all());
  const exchanges = countByHome(catalog.exchanges.all());
  const rowOf = ({
    id,
    name,
    subnet,
    mobile,
    zone,
    draining,
    clientAddress,
    secureAddress,
  }: Member): BrokerRow => {
    const distance = topology.distance(id);
    return {
      id,
      name,
      running: distance !== undefined,
      absence: absences.get(id) ?? null,
      mobile: mobile === true,
      lost_ms_ago: distance === undefined ? lostMsAgo(id) : null,
      island: islands.get(id) ?? 0,
      subnet,
      zone,
      being_drained: draining,
      amqp_address: clientAddress,
      amqps_address: secureAddress ?? null,
      hops: distance?.hops ?? null,
      round_trip_ms: distance === undefined ? null : hundredths(distance.ms),
      recovery: watches.get(id)?.mode ?? null,
      acting_landmark: landmarks.has(id),
      watchers: watches.get(id)?.watchers ?? [],
      queues: queues.get(id) ?? 0,
      exchanges: exchanges.get(id) ?? 0,
    };
  };
  const brokers = topology.members().map(rowOf).sort(byFields('name', 'id'));
  const recoveries = recovery
    .records()
    .map(({ id }) => ({ id, age_ms: Math.round(recovery.ageOf(id) ?? 0) }));
  return { self: topology.self.id, brokers, links, recoveries };
}

/** Starts to record when brokers are lost, and returns the function that builds the view. */
export function startCharting(sources: Sources): () => Promise<TopologyView> {
  const { clock, topology } = sources;
  const lostAtMs = new Map<BrokerId, number>();
  topology.lost.on((id) => {
    for (const known of lostAtMs.keys()) if (topology.isForgotten(known)) lostAtMs.delete(known);
    lostAtMs.set(id, clock.now());
  });
  const lostMsAgo = (id: BrokerId): number | null => {
    const atMs = lostAtMs.get(id);
    return atMs === undefined ? null : Math.round(clock.now() - atMs);
  };
  return () => viewOf(sources, lostMsAgo);
}

export function topologyRoutes({ topology, recovery, links, federation, runtime }: Parts): Route[] {
  const look = startCharting({
    topology,
    recovery,
    links,
    catalog: federation.catalog,
    clock: runtime.clock,
  });
  return routesFor('monitors', { 'GET /api/topology': async () => ok(await look()) });
}
