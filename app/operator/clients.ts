/** Lists this broker's connections and consumers in the JSON of the HTTP API, and closes connections on request. */
import { decodeTable, type OpenConnection } from '../../broker/index.ts';
import { tableToJson } from '../http/json/index.ts';
import { type Address, formatAddress } from '../settings/index.ts';
import type { Sources } from './sources.ts';

export interface ConnectionRow {
  readonly name: string;
  readonly node: string;
  readonly user: string;
  readonly vhost: string;
  readonly protocol: string;
  readonly channels: number;
  readonly peer_host: string;
  readonly peer_port: number;
  readonly user_provided_name: string | undefined;
  readonly connected_at: number;
  readonly recv_oct: number;
  readonly send_oct: number;
  readonly [more: string]: unknown;
}

export interface ConsumerRow {
  readonly consumer_tag: string;
  readonly queue: { readonly name: string; readonly vhost: string };
  readonly channel_details: { readonly user: string; readonly [more: string]: unknown };
  readonly [more: string]: unknown;
}

const unmapped = (address = ''): string => address.replace(/^::ffff:(?=\d+\.)/, '');

function endsOf({ socket }: OpenConnection): Address & Pick<ConnectionRow, 'peer_host' | 'peer_port'> {
  const [peer_host, host] = [unmapped(socket.remoteAddress), unmapped(socket.localAddress)];
  return { peer_host, peer_port: socket.remotePort ?? 0, host, port: socket.localPort ?? 0 };
}

/** Names a connection as RabbitMQ does, but adds the broker: two brokers' local clients can have equal addresses. */
function nameOf({ topology }: Sources, connection: OpenConnection): string {
  const { peer_host, peer_port, host, port } = endsOf(connection);
  const peer = formatAddress({ host: peer_host, port: peer_port });
  return `${peer} -> ${formatAddress({ host, port })} on ${topology.self.name}`;
}

export function connectionRows(sources: Sources): ConnectionRow[] {
  const startMs = Date.now() - sources.runtime.clock.now();
  return sources.clients.connections().map((connection) => {
    const { client, socket, protocol } = connection;
    const properties = decodeTable(connection.properties);
    const given = properties.get('connection_name');
    return {
      name: nameOf(sources, connection),
      node: sources.topology.self.name,
      user: client.user.name,
      vhost: client.vhost,
      protocol: `${connection.overWebSocket ? 'Web ' : ''}AMQP ${protocol === 'amqp091' ? '0-9-1' : '1.0'}`,
      type: 'network',
      state: sources.alarm.reason === undefined ? 'running' : 'blocking',
      channels: connection.channels,
      ...endsOf(connection),
      ssl: 'encrypted' in socket,
      user_provided_name: given?.type === 'S' ? given.value.toString() : undefined,
      client_properties: tableToJson(properties),
      connected_at: Math.round(startMs + connection.sinceMs),
      recv_oct: socket.bytesRead,
      send_oct: socket.bytesWritten,
    };
  });
}

export function consumerRows(sources: Sources): ConsumerRow[] {
  return sources.clients.connections().flatMap((connection) => {
    const { client } = connection;
    const { peer_host, peer_port } = endsOf(connection);
    const name = nameOf(sources, connection);
    return client.listConsumers().map(({ tag, queue, channel, ackRequired, prefetch, exclusive }) => ({
      consumer_tag: tag,
      queue: { name: queue, vhost: client.vhost },
      ack_required: ackRequired,
      exclusive,
      prefetch_count: prefetch,
      channel_details: {
        name: channel === undefined ? name : `${name} (${channel})`,
        number: channel ?? null,
        connection_name: name,
        node: sources.topology.self.name,
        user: client.user.name,
        peer_host,
        peer_port,
      },
    }));
  });
}

export interface Closing {
  /** The connection's name, and its user's. If both are left out, every connection is closed. */
  readonly name?: string | undefined;
  readonly user?: string | undefined;
  readonly reason: string;
}

/** Returns how many it closed. */
export function closeConnections(sources: Sources, { name, user, reason }: Closing): number {
  const chosen = sources.clients
    .connections()
    .filter((each) => user === undefined || each.client.user.name === user)
    .filter((each) => name === undefined || nameOf(sources, each) === name);
  for (const connection of chosen) connection.close(reason);
  if (chosen.length > 0)
    sources.runtime.log.info({ connections: chosen.length, reason }, 'an operator closed connections');
  return chosen.length;
}
