/** What `oigy queues`, `oigy exchanges` and `oigy move` do, through a broker's HTTP API. */
import { isDeepStrictEqual } from 'node:util';
import { SetupError } from '../../../runtime/index.ts';
import type { ExchangeRow, QueueRow } from '../../http/rows/index.ts';
import type { RemoteFlags, VhostFlags } from '../declare/index.ts';
import { bytesText, type Cell, showTable, tell, vhostColumn } from '../output/index.ts';
import { ask, path, printList, Refusal, remoteOf } from '../remote/index.ts';
import { tableFrom } from './field-table.ts';

/** How much of a body fits in a table. */
const SHOWN_BYTES = 80;

type Kind = 'queue' | 'exchange';
type ListFlags = RemoteFlags & { readonly vhost?: string; readonly name?: string };
/** Each subcommand has only some of these. */
type EntityFlags = VhostFlags & {
  readonly force?: boolean;
  readonly exchange?: boolean;
  readonly arg?: string[];
  readonly transient?: boolean;
  readonly type?: string;
};

interface Binding {
  readonly destination: string;
  readonly destination_type: string;
  readonly routing_key: string;
  readonly arguments: object;
  readonly properties_key: string;
}

function routeOf(kind: Kind, vhost: string, name: string): string {
  if (name === '' && kind === 'queue') throw new SetupError("the queue's name is empty");
  return `/api/${kind}s${path`/${vhost}/${name || 'amq.default'}`}`;
}

function listRoute(kind: Kind, { vhost, name }: ListFlags): string {
  return `/api/${kind}s${vhost === undefined ? '' : path`/${vhost}`}${name === undefined ? '' : path`?name=${name}`}`;
}

function stateOf({ state, online, copies, stranded_on }: QueueRow): Cell {
  if (state === 'away') return 'away';
  if (state === 'cut_off') return { text: 'site cut off', style: 'red' };
  if (state === 'down') return { text: 'down', style: 'red' };
  if (state === 'incomplete')
    return { text: `incomplete: waits for ${stranded_on.join(', ')}`, style: 'red' };
  return online.length < copies
    ? { text: `${online.length} of ${copies} copies`, style: 'yellow' }
    : { text: 'running', style: 'green' };
}

export async function queues(flags: ListFlags): Promise<void> {
  await printList<QueueRow>(flags, listRoute('queue', flags), (rows) => {
    const hasSites = rows.some(({ far, site }) => far || site !== rows[0]?.site);
    showTable(
      flags,
      rows,
      {
        ...vhostColumn(rows),
        name: ({ name }) => name,
        state: stateOf,
        ...(hasSites && { site: ({ site }: QueueRow) => site }),
        home: ({ node }) => node,
        standbys: ({ members }) => members.slice(1),
        ready: ({ messages_ready }) => messages_ready,
        unacked: ({ messages_unacknowledged }) => messages_unacknowledged,
        ...(hasSites && { outbox: ({ outbox }: QueueRow) => outbox.messages }),
        consumers: ({ consumers }) => consumers,
        'in/s': ({ message_stats }) => message_stats?.publish_details.rate,
        'out/s': ({ message_stats }) => message_stats?.deliver_get_details.rate,
      },
      'There are no queues.',
    );
  });
}

export async function exchanges(flags: ListFlags): Promise<void> {
  const rows = await ask<ExchangeRow[]>(flags, 'GET', listRoute('exchange', flags));
  showTable(
    flags,
    rows,
    {
      ...vhostColumn(rows),
      name: ({ name }) => name || '(default)',
      type: ({ type }) => type,
      durable: ({ durable }) => durable,
      home: ({ node, built_in }) => (built_in ? '(every broker)' : node),
      policy: ({ policy }) => policy,
    },
    'There are no exchanges.',
  );
}

export async function declare(kind: Kind, name: string, flags: EntityFlags): Promise<void> {
  const { vhost, type, transient } = flags;
  const body = { type, durable: !transient, arguments: tableFrom('--arg', flags.arg) };
  await ask(flags, 'PUT', routeOf(kind, vhost, name), body);
  tell(flags, { vhost, name }, `The ${kind} ${name} is declared.`);
}

export async function remove(kind: Kind, name: string, flags: EntityFlags): Promise<void> {
  const { vhost, force } = flags;
  const route = routeOf(kind, vhost, name) + (force ? '' : '?if-empty=true&if-unused=true');
  await ask(flags, 'DELETE', route).catch((error: unknown) => {
    const isKept = error instanceof Refusal && / (in use|not empty)$/.test(error.message);
    throw isKept ? new SetupError(`${error.message}: --force deletes it anyway`) : error;
  });
  tell(flags, { vhost, name }, `The ${kind} ${name} is deleted.`);
}

export async function purge(name: string, flags: VhostFlags): Promise<void> {
  await ask(flags, 'DELETE', `${routeOf('queue', flags.vhost, name)}/contents`);
  tell(flags, { vhost: flags.vhost, name }, `The queue ${name} is purged.`);
}

export async function move(name: string, to: string, flags: EntityFlags): Promise<void> {
  const route = `${routeOf(flags.exchange ? 'exchange' : 'queue', flags.vhost, name)}/home`;
  const moved = await ask<{ from: string; node: string }>(flags, 'PUT', route, {
    node: to,
  });
  const { from, node } = moved;
  tell(
    flags,
    moved,
    from === node ? `The home of ${name} is ${node} already.` : `Moved ${name} from ${from} to ${node}.`,
  );
}

const bindingsRoute = (vhost: string, exchange: string, queue: string): string =>
  path`/api/bindings/${vhost}/e/${exchange}/q/${queue}`;

export async function bind(queue: string, exchange: string, key = '', flags: EntityFlags): Promise<void> {
  const body = { routing_key: key, arguments: tableFrom('--arg', flags.arg) };
  await ask(flags, 'POST', bindingsRoute(flags.vhost, exchange, queue), body);
  tell(flags, body, `${queue} is bound to ${exchange}.`);
}

export async function unbind(queue: string, exchange: string, key = '', flags: EntityFlags): Promise<void> {
  const remote = await remoteOf(flags);
  const route = bindingsRoute(flags.vhost, exchange, queue);
  const wanted = tableFrom('--arg', flags.arg);
  const binding = (await remote.get<Binding[]>(route)).find(
    (each) => each.routing_key === key && isDeepStrictEqual(each.arguments, wanted),
  );
  if (binding === undefined)
    throw new SetupError(
      `there is no binding with that key and those arguments: see oigy exchanges bindings ${exchange}`,
    );
  await remote.call('DELETE', route + path`/${binding.properties_key}`);
  tell(flags, binding, `The binding of ${queue} to ${exchange} is removed.`);
}

export async function bindings(name: string, flags: VhostFlags): Promise<void> {
  const remote = await remoteOf(flags);
  const route = routeOf('exchange', flags.vhost, name);
  const rows = await remote.get<Binding[]>(`${route}/bindings/source`);
  // A misspelt name has no bindings either. Asking for the exchange itself then fails.
  if (rows.length === 0) await remote.get(route);
  showTable(
    flags,
    rows,
    {
      to: ({ destination_type, destination }) => `${destination_type} ${destination}`,
      'routing key': ({ routing_key }) => routing_key,
      arguments: (row) =>
        Object.keys(row.arguments).length === 0 ? undefined : JSON.stringify(row.arguments),
    },
    'It has no bindings.',
  );
}

interface Peeked {
  readonly exchange: string;
  readonly routing_key: string;
  readonly redelivered: boolean;
  readonly payload: string;
  readonly payload_bytes: number;
}

export async function peek(name: string, flags: VhostFlags & { readonly count: number }): Promise<void> {
  const shape = flags.json ? {} : { truncate: SHOWN_BYTES, encoding: 'base64' };
  const body = { ackmode: 'ack_requeue_true', count: flags.count, ...shape };
  const rows = await ask<Peeked[]>(flags, 'POST', `${routeOf('queue', flags.vhost, name)}/get`, body);
  showTable(
    flags,
    rows,
    {
      exchange: ({ exchange }) => exchange,
      'routing key': ({ routing_key }) => routing_key,
      redelivered: ({ redelivered }) => redelivered,
      size: ({ payload_bytes }) => bytesText(payload_bytes),
      body: ({ payload, payload_bytes }) =>
        Buffer.from(payload, 'base64').toString() + (payload_bytes > SHOWN_BYTES ? '…' : ''),
    },
    'No message is ready.',
  );
}
