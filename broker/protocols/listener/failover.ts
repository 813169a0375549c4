/**
 * The other brokers, as a 1.0 client can dial them in the way that it came. Some clients replace their own list with
 * this one, so where it would be wrong there is none.
 */
import { isIP } from 'node:net';
import { isLoopback } from '../../../runtime/index.ts';
import type { Member, Mesh } from '../../../topology/index.ts';
import type { FailoverServer } from '../amqp10/index.ts';
import { unmapped } from './caller.ts';

/** They fit the smallest frames that common clients ask for. */
const MAX_SERVERS = 16;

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
  const colon = address.lastIndexOf(':');
  return { host: address.slice(0, colon).replace(/[[\]]/g, ''), port: Number(address.slice(colon + 1)) };
}

/** Such a client, behind a tunnel or a container's published port, has addresses of its own for the brokers. */
function isForwarded({ local, arrivedAt, hostname = '' }: Approach): boolean {
  const dialled = unmapped(hostname.replace(/^\[(.*)\](:\d+)?$|^([^:]*):\d+$/, '$1$3'));
  if (isLoopback(dialled)) return !local;
  return isIP(dialled) !== 0 && dialled !== arrivedAt;
}

/** Nearest first, then those that are leaving, then those that are down: they may be back when they are needed. */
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
  // Only then is it known that another broker's loopback is this machine's.
  const oneMachine = members.every(({ addresses }) =>
    addresses.every((each) => isLoopback(split(each).host)),
  );
  const others = members.filter(({ id }) => id !== mesh.self.id);
  const servers = byPreference(mesh, others).map(({ clientAddress, secureAddress = '' }) =>
    split(approach.secure ? secureAddress : clientAddress),
  );
  if (approach.local && oneMachine) return servers.slice(0, MAX_SERVERS);
  const outside = servers.filter(({ host }) => !isLoopback(host));
  // A local client may know better than we do which of the loopback ones are here.
  return approach.local && outside.length < servers.length ? [] : outside.slice(0, MAX_SERVERS);
}
