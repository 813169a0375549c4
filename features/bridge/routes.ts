/** The HTTP routes that list, add and delete bridges. */
import { checkVhost, type Parts, perVhost, freshnessOf } from '../../app/http/api/index.ts';
import {
  byFields,
  deleted,
  type Freshness,
  found,
  ok,
  type Route,
  routesFor,
  stored,
} from '../../app/http/index.ts';
import {
  type BridgeDefinition,
  type BridgeFigures,
  bridgesIn,
  deleteBridge,
  ownQueueOf,
  putBridge,
  shownEnd,
  sourceOf,
} from './control/index.ts';

export interface BridgeRow {
  readonly vhost: string;
  readonly name: string;
  readonly node: string | null;
  readonly state: string;
  readonly reason: string | null;
  readonly source: object;
  readonly target: object;
  readonly prefetch: number;
  readonly forwarded: number | null;
  readonly refused: number | null;
  readonly looped: number | null;
}

/** The figures of a bridge that no broker reports on. */
const DOWN = {
  state: 'down',
  reason: "its home doesn't answer",
  forwarded: null,
  refused: null,
  looped: null,
};

const UNASKED = { ...DOWN, state: 'unknown', reason: 'its home is behind a far link, and has yet to answer' };

function rowOf({ federation, topology }: Parts, bridge: BridgeDefinition, all: BridgeFigures[]): BridgeRow {
  const { vhost, name, prefetch } = bridge;
  const home = federation.catalog.queues.get(vhost, ownQueueOf(bridge))?.placement.home;
  const homeless = { ...DOWN, reason: `its queue ${ownQueueOf(bridge)} was deleted: put the bridge again` };
  const silent = home !== undefined && topology.isFar(home) && topology.reachable(home) ? UNASKED : DOWN;
  const figures = all.find((each) => each.vhost === vhost && each.name === name);
  const ends = { source: shownEnd(sourceOf(bridge)), target: shownEnd(bridge.target) };
  const node = topology.member(home ?? '')?.name ?? null;
  return { vhost, name, node, ...(figures ?? (home === undefined ? homeless : silent)), ...ends, prefetch };
}

/** `allFigures` asks every broker for the state of the bridges that it runs. */
export function bridgeRoutes(
  parts: Parts,
  allFigures: (freshness: Freshness) => Promise<BridgeFigures[]>,
): Route[] {
  const rowsOf = async (
    isWanted: (bridge: BridgeDefinition) => boolean,
    freshness: Freshness,
  ): Promise<BridgeRow[]> => {
    const bridges = bridgesIn(parts.federation.catalog).filter(isWanted);
    const figures = bridges.length === 0 ? [] : await allFigures(freshness);
    return bridges.sort(byFields('vhost', 'name')).map((bridge) => rowOf(parts, bridge, figures));
  };
  const reads = routesFor('monitors', {
    ...perVhost(parts, 'GET /api/bridges', async (call, isWanted) =>
      ok(await rowsOf(isWanted, freshnessOf(call))),
    ),
    'GET /api/bridges/*/*': async (call, vhost, name) => {
      checkVhost(parts, call.user, vhost);
      const [row] = await rowsOf(
        (bridge) => bridge.vhost === vhost && bridge.name === name,
        freshnessOf(call, true),
      );
      return ok(found(row, `bridge ${name}`));
    },
  });
  const changes = routesFor('administrators', {
    'PUT /api/bridges/*/*': ({ user, body }, vhost, name) => {
      checkVhost(parts, user, vhost);
      return stored(putBridge(parts, vhost, name, body));
    },
    'DELETE /api/bridges/*/*': (_, vhost, name) => deleted(deleteBridge(parts, vhost, name)),
  });
  return [...reads, ...changes];
}
