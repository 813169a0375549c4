/** What `oigy nodes`, `oigy links`, `oigy recoveries` and `oigy connections` do, through a broker's HTTP API. */
import type { RecoveryRecord } from '../../../recovery/index.ts';
import { SetupError } from '../../../runtime/index.ts';
import type { TopologyView } from '../../console/index.ts';
import type { NodeRow, SiteLinkRow } from '../../http/rows/index.ts';
import type { ConnectionRow } from '../../operator/index.ts';
import type { RemoteFlags } from '../declare/index.ts';
import {
  bitRateText,
  bytesText,
  type Cell,
  counted,
  durationText,
  ifKnown,
  show,
  showTable,
  table,
  tell,
  vhostColumn,
} from '../output/index.ts';
import { ask, path, printList, remoteOf } from '../remote/index.ts';

function stateOf(node: NodeRow): Cell {
  if (node.absence === 'away') return 'away';
  if (node.absence === 'cut_off') return { text: 'site cut off', style: 'red' };
  if (!node.running) return { text: 'unreachable', style: 'red' };
  if (node.disk_free_alarm || node.mem_alarm)
    return { text: `low on ${node.disk_free_alarm ? 'disk' : 'memory'}`, style: 'red' };
  if (node.uptime === undefined && !node.far) return { text: 'not answering', style: 'yellow' };
  return node.being_drained ? { text: 'draining', style: 'yellow' } : { text: 'running', style: 'green' };
}

export function nodeTable(rows: readonly NodeRow[]): void {
  const isShared = (name: string): boolean => rows.filter((row) => row.name === name).length > 1;
  const subnets = new Set(rows.map(({ subnet }) => subnet));
  table(
    rows,
    {
      name: ({ name, id }) => (isShared(name) ? `${name} (${id})` : name),
      state: stateOf,
      ...(subnets.size > 1 && { subnet: ({ subnet }: NodeRow) => subnet }),
      amqp: ({ amqp_address, amqps_address }) => (amqps_address ? `amqps://${amqps_address}` : amqp_address),
      'round trip': ({ hops, round_trip_ms: ms }) =>
        hops ? `${ms} ms${hops > 1 ? `, ${hops} hops` : ''}` : undefined,
      clients: ({ connections: count }) => count,
      memory: ({ mem_used }) => ifKnown(mem_used, bytesText),
      'disk free': ({ disk_free }) => ifKnown(disk_free, bytesText),
      up: ({ uptime }) => ifKnown(uptime, durationText),
      version: ({ version }) => version,
    },
    'There are no brokers.',
  );
}

export async function nodes(flags: RemoteFlags): Promise<void> {
  await printList<NodeRow>(flags, '/api/nodes', (rows) => {
    show(flags, rows, () => nodeTable(rows));
  });
}

function linkState({ state, state_ms, spent }: SiteLinkRow): Cell {
  const text = `${state} ${durationText(state_ms)}${spent ? ', budget used up' : ''}`;
  if (state === 'down' || spent) return { text, style: 'red' };
  return state === 'up' ? { text, style: 'green' } : text;
}

function budgetCell({ budget }: SiteLinkRow): Cell {
  if (budget === null) return undefined;
  const text = `${Math.floor((100 * budget.used) / budget.bytes)}% of ${bytesText(budget.bytes)}`;
  return budget.state === 'ok' ? text : { text, style: budget.state === 'near' ? 'yellow' : 'red' };
}

export async function links(flags: RemoteFlags): Promise<void> {
  const rows = await ask<SiteLinkRow[]>(flags, 'GET', '/api/links');
  showTable(
    flags,
    rows,
    {
      to: ({ name, between_sites }) => (between_sites ? name : `broker ${name}`),
      state: linkState,
      gateways: ({ gateway, far_gateway }) => [gateway, far_gateway],
      kind: (row) => (['thin', 'metered'] as const).filter((trait) => row[trait]),
      rate: ({ bytes_per_second }) => ifKnown(bytes_per_second, bitRateText),
      'round trip': ({ round_trip_ms }) => ifKnown(round_trip_ms, durationText),
      today: ({ today }) => bytesText(today.sent + today.received),
      month: ({ month }) => bytesText(month.sent + month.received),
      ...(rows.some(({ budget }) => budget) && { budget: budgetCell }),
      waiting: ({ waiting: { messages, bytes } }) =>
        messages === 0 ? '0' : `${messages} (${bytesText(bytes)})`,
      oldest: ({ waiting }) => (waiting.messages === 0 ? undefined : durationText(waiting.oldest_age_ms)),
    },
    'This site has no links to other sites, and no thin ones.',
  );
}

export async function recoveries(flags: RemoteFlags): Promise<void> {
  const remote = await remoteOf(flags);
  const rows = await remote.get<RecoveryRecord[]>('/api/recoveries');
  const ages =
    flags.json || rows.length === 0 ? [] : (await remote.get<TopologyView>('/api/topology')).recoveries;
  showTable(
    flags,
    rows,
    {
      when: ({ id }) =>
        ifKnown(ages.find((each) => each.id === id)?.age_ms, (ms) => `${durationText(ms)} ago`),
      failed: ({ failed }) => failed,
      noticed: ({ evidence }) => `${evidence.cause}, by ${evidence.noticed_by}`,
      mechanism: ({ mechanism }) => mechanism,
      arbitrator: ({ arbitrator }) => arbitrator,
      winner: ({ winner }) => winner,
      moved: ({ move_count }) => move_count,
      took: ({ total_ms }) => durationText(total_ms),
    },
    'This broker has heard of no recovery since it started.',
  );
}

export async function connections(flags: RemoteFlags): Promise<void> {
  await printList<ConnectionRow>(flags, '/api/connections', (rows) => {
    showTable(
      flags,
      rows,
      {
        name: ({ name }) => name,
        user: ({ user }) => user,
        ...vhostColumn(rows),
        protocol: ({ protocol }) => protocol,
        channels: ({ channels }) => channels,
        in: ({ recv_oct }) => bytesText(recv_oct),
        out: ({ send_oct }) => bytesText(send_oct),
        'calls itself': ({ user_provided_name }) => user_provided_name,
      },
      'There are no connections.',
    );
  });
}

export async function close(
  name: string | undefined,
  flags: RemoteFlags & { readonly of?: string; readonly reason?: string },
): Promise<void> {
  const { of: user, reason } = flags;
  if ((name === undefined) === (user === undefined))
    throw new SetupError("give a connection's name, or --of with a user");
  const remote = await remoteOf(flags);
  const route =
    user === undefined ? path`/api/connections/${name ?? ''}` : path`/api/connections/username/${user}`;
  const closed = [await remote.get<ConnectionRow | ConnectionRow[]>(`${route}?fresh=true`)].flat().length;
  await remote.call('DELETE', route + (reason === undefined ? '' : path`?reason=${reason}`));
  tell(flags, { closed }, `Closed ${counted(closed, 'connection')}.`);
}
