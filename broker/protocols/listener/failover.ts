/**
 * Builds the `failover-server-list` for a 1.0 client: the other brokers, at addresses that it can dial as it dialled
 * this one. Some clients replace their own list with it, so it is left empty wherever it might be wrong.
 */
import { isIP } from 'node:net';
import { isLoopback } from '../../../runtime/index.ts';
import { hostOf, type Member, type Mesh } from '../../../topology/index.ts';
import type { FailoverServer } from '../amqp10/index.ts';
import { unmapped } from './caller.ts';

/** A list of this length fits the smallest frames that common clients ask for. */
const MAX_SERVERS = 16;

/** How a client reached this broker. */
interface Approach {
  /** Whether the client is on this machine. */
  readonly local: boolean;
  /** Whether it came by the TLS port. */
  readonly secure: boolean;
  /** This machine's address at which it arrived. */
  readonly arrivedAt: string;
  /** The host that it says it dialled. */
  readonly hostname: string | undefined;
}

function split(address: string): FailoverServer {
  return { host: hostOf(address), port: Number(address.slice(address.lastIndexOf(':') + 1)) };
}

/** Whether the client came by a tunnel or a container's published port, and so has its own addresses for brokers. */
function isForwarded({ local, arrivedAt, hostname = '' }: Approach): boolean {
  const dialled = unmapped(hostname.replace(/^\[(.*)\](:\d+)?$|^([^:]*):\d+$/, '$1$3'));
  if (isLoopback(dialled)) return !local;
  return isIP(dialled) !== 0 && dialled !== arrivedAt;
}

/** Sorts brokers: the nearest first, then those that are draining, then those that are down, which may come back. */
function byPreference(mesh: Mesh, members: readonly Member[]): Member[] {
  const ms = ({ id }: Member): number => mesh.distance(id)?.ms ?? 0;
  const rank = ({ id, draining }: Member): number => (mesh.reachable(id) ? Number(draining) : 2);
  return members.toSorted((a, b) => rank(a) - rank(b) || ms(a) - ms(b));
}

export function failoverServers(mesh: Mesh, approach: Approach): FailoverServer[] {
  if (isForwarded(approach)) return [];
  const members = mesh.members();
  // A client that trusts one broker's certificate is known to trust another's only if one authority signed both.
  if (approach.secure && members.some(({ secureAddress }) => secureAddress === undefined)) return [];
  // Another broker's loopback address is known to be this machine's only if the whole federation is on loopback.
  const oneMachine = members.every(({ addresses }) => addresses.every((each) => isLoopback(hostOf(each))));
  const others = members.filter(({ id }) => id !== mesh.self.id);
  const servers = byPreference(mesh, others).map(({ clientAddress, secureAddress = '' }) =>
    split(approach.secure ? secureAddress : clientAddress),
  );
  if (approach.local && oneMachine) return servers.slice(0, MAX_SERVERS);
  const outside = servers.filter(({ host }) => !isLoopback(host));
  // If some brokers have loopback addresses, a local client's own list may be better than one without them.
  return approach.local && outside.length < servers.length ? [] : outside.slice(0, MAX_SERVERS);
}
