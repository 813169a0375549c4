import type { User } from '../../broker/index.ts';
import { bridgesIn, deleteBridge, ownQueueOf, putBridge, shownEnd, sourceOf } from './control/index.ts';
import { checkVhost, type Parts } from '../../app/http/api/index.ts';
import { byFields, deleted, found, ok, type Route, stored } from '../../app/http/index.ts';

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

const NO_COUNTS = { forwarded: null, refused: null, looped: null };

async function rowsOf(parts: Parts, user: User, vhost: string | undefined): Promise<BridgeRow[]> {
  const { federation, topology, operator } = parts;
  if (vhost !== undefined) checkVhost(parts, user, vhost);
  const bridges = bridgesIn(federation.catalog).filter((each) => vhost === undefined || each.vhost === vhost);
  const figures = bridges.length === 0 ? [] : await operator.bridges();
  return bridges.sort(byFields('vhost', 'name')).map((bridge) => {
    const { name, prefetch } = bridge;
    const home = federation.catalog.queues.get(bridge.vhost, ownQueueOf(bridge))?.placement.home;
    const reason =
      home === undefined
        ? `its queue ${ownQueueOf(bridge)} was deleted: put the bridge again`
        : "its home doesn't answer";
    const state = figures.find((each) => each.vhost === bridge.vhost && each.name === name) ?? {
      state: 'down',
      reason,
      ...NO_COUNTS,
    };
    const node = topology.member(home ?? '')?.name ?? null;
    return {
      vhost: bridge.vhost,
      name,
      node,
      ...state,
      source: shownEnd(sourceOf(bridge)),
      target: shownEnd(bridge.target),
      prefetch,
    };
  });
}

export function bridgeRoutes(parts: Parts): Route[] {
  const path = '/api/bridges/*/*';
  const { sources } = parts.operator;
  const list: Route['handle'] = async ({ user }, vhost?: string) => ok(await rowsOf(parts, user, vhost));
  const one: Route['handle'] = async ({ user }, vhost, name) =>
    ok(
      found(
        (await rowsOf(parts, user, vhost)).find((row) => row.name === name),
        `bridge ${name}`,
      ),
    );
  const put: Route['handle'] = ({ user, body }, vhost, name) => {
    checkVhost(parts, user, vhost);
    return stored(putBridge(sources, vhost, name, body));
  };
  return [
    { method: 'GET', path: '/api/bridges', handle: list, forMonitors: true },
    { method: 'GET', path: '/api/bridges/*', handle: list, forMonitors: true },
    { method: 'GET', path, handle: one, forMonitors: true },
    { method: 'PUT', path, handle: put },
    { method: 'DELETE', path, handle: (_, vhost, name) => deleted(deleteBridge(sources, vhost, name)) },
  ];
}
