/**
 * Chooses the addresses that a broker announces: those for other brokers, and those for clients. They are chosen
 * again whenever the machine's addresses or the members change.
 */
import { isIP } from 'node:net';
import { isLoopback } from '../../runtime/index.ts';
import { type Attachment, hostOf, isOnNetwork, type Member, type Whereabouts } from '../../topology/index.ts';
import { type Address, formatAddress, isWildcard } from '../settings/index.ts';
import type { Host, HostAddress } from './host.ts';
import { coveredBy, reachableAt } from './ports.ts';

/** Where a broker listens, and the setting `advertise`. */
export interface Listening {
  readonly links: readonly Address[];
  readonly advertise: readonly Address[];
  readonly amqp: Address;
  readonly secureAmqp: Address | undefined;
}

/** The hosts at which the other members are dialled. */
export function hostsOf(others: readonly Member[]): string[] {
  return others.flatMap(({ addresses }) => addresses.map(hostOf));
}

/**
 * Whether other members are on this address's network. An address that they also have, such as Docker's bridge, is
 * private to each machine and doesn't count.
 */
function isShared({ address, cidr }: HostAddress, peers: readonly string[]): boolean {
  return !peers.includes(address) && peers.some((peer) => isOnNetwork(peer, cidr));
}

export function whereaboutsOf(listening: Listening, host: Host, others: readonly Member[]): Whereabouts {
  const { links, advertise, amqp, secureAmqp } = listening;
  const addresses = advertise.length > 0 ? advertise : links.flatMap((link) => reachableAt(link, host));
  // The host of a WebSocket address may be a reverse proxy, so it comes last for clients.
  const direct = addresses.toSorted((a, b) => Number(Boolean(a.scheme)) - Number(Boolean(b.scheme)));
  const peers = hostsOf(others);
  const shared = host.addresses.filter((each) => isShared(each, peers)).map(({ address }) => address);
  const forClients = (listener: Address): string => {
    if (!isWildcard(listener.host)) return formatAddress(listener);
    // Clients of a broker that listens everywhere most likely reach it where other brokers do.
    const usable = direct.filter((each) => listener.host === '::' || isIP(each.host) !== 6);
    const outside = [
      ...usable.filter((each) => advertise.length > 0 || shared.includes(each.host)),
      ...usable,
      ...reachableAt(listener, host),
    ].find((each) => !isLoopback(each.host));
    return formatAddress({ host: outside?.host ?? 'localhost', port: listener.port });
  };
  return {
    addresses: addresses.map(formatAddress),
    clientAddress: forClients(amqp),
    secureAddress: secureAmqp && forClients(secureAmqp),
  };
}

/** Lists the interfaces on which the broker listens for links over TCP. mDNS uses only those. */
export function attachmentsOf(links: readonly Address[], host: Host): Attachment[] {
  return links
    .filter(({ scheme }) => scheme === undefined)
    .flatMap((link) =>
      coveredBy(link, host).map((each) => ({
        interface: each.interface,
        host: each.address,
        cidr: each.cidr,
        port: link.port,
      })),
    );
}
