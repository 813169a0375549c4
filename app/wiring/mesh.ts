import type { Store } from '../../broker/index.ts';
import { isLoopback, type Runtime } from '../../runtime/index.ts';
import { type KeyedTopology, startLibp2pTransport, startTopology } from '../../topology/index.ts';
import { type Address, formatAddress, isWildcard, type Settings } from '../settings/index.ts';
import { mendKeys } from './mend-keys.ts';
import { reachableAt } from './ports.ts';
import { loadIdentity, loadKeyring } from './secrets.ts';

/** Where in the store's meta the topology remembers its members. */
const MEMORY_KEY = 'topology';

interface Joining {
  readonly settings: Settings;
  readonly runtime: Runtime;
  readonly store: Store;
  readonly listen: readonly Address[];
  readonly amqp: Address;
  /** The TLS port for AMQP, if its certificate is from the federation's authority. */
  readonly secureAmqp?: Address | undefined;
  readonly maxSockets: number;
}

interface Joined {
  readonly topology: KeyedTopology;
  /** Those of `listen`, each with the port that it got. */
  readonly links: Address[];
}

/** What this broker tells the others of itself. */
function profileOf(
  { settings, amqp }: Joining,
  links: readonly Address[],
): Parameters<typeof startTopology>[0]['profile'] {
  const { name, subnet, zone, landmark, advertise } = settings;
  const addresses = advertise.length > 0 ? advertise : links.flatMap((link) => reachableAt(link));
  // Clients of a broker that listens everywhere most likely reach it where other brokers do.
  const outside = [...addresses, ...reachableAt(amqp)].find(({ host }) => !isLoopback(host));
  const host = isWildcard(amqp.host) ? (outside?.host ?? 'localhost') : amqp.host;
  const clientAddress = formatAddress({ host, port: amqp.port });
  return { name, subnet, zone, landmark, addresses: addresses.map(formatAddress), clientAddress };
}

/** Listens for other brokers and starts to look for them. */
export async function joinMesh(joining: Joining): Promise<Joined> {
  const { settings, runtime, store, listen } = joining;
  const identity = await loadIdentity(settings.data);
  const given = (await mendKeys(settings.data, runtime.log)) ?? settings.key;
  const { ring, isNew } = await loadKeyring(settings.data, given);
  if (isNew && settings.join.length > 0)
    runtime.log.warn(
      {},
      'made a new federation key: to join other brokers, use oigy join, or set OIGY_KEY to theirs',
    );
  else if (isNew) runtime.log.info({}, 'made a federation key: oigy invite lets another broker join');
  else if (settings.key?.equals(ring[0].key) === false)
    runtime.log.warn({}, 'the key in OIGY_KEY or the file has been replaced, and is ignored: remove it');

  const transport = await startLibp2pTransport({
    runtime,
    identity,
    maxSockets: joining.maxSockets,
    listen: listen.map(formatAddress),
    mdns: settings.mdns && listen.some(({ host }) => !isLoopback(host)),
  });
  const links = [...transport.bound];
  const topology = startTopology({
    runtime,
    transport,
    profile: profileOf(joining, links),
    key: ring,
    join: settings.join.map(formatAddress),
    memory: { load: () => store.meta.get(MEMORY_KEY), save: (bytes) => store.meta.putNow(MEMORY_KEY, bytes) },
  });
  return { topology, links };
}
