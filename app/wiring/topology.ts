/** The step of a broker's start that joins the mesh: its identity and key, its ports for links, and mDNS. */
import type { SecureContextOptions } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { Store } from '../../broker/index.ts';
import { isLoopback, type Runtime } from '../../runtime/index.ts';
import {
  type KeyedTopology,
  type Keyring,
  startLibp2pTransport,
  loadMdns,
  startTopology,
  type BoundTransport,
  type Mesh,
} from '../../topology/index.ts';
import { loadIdentity, loadKeyring, memoryIn, mendKeys, recordStart } from '../data-directory/index.ts';
import {
  attachmentsOf,
  type Bound,
  type ClientPort,
  type HostWatcher,
  type Listeners,
  type Listening,
  MdnsPace,
  whereaboutsOf,
} from '../network/index.ts';
import { type Address, formatAddress, meteredOf, type Settings } from '../settings/index.ts';
import type { Teardown } from './teardown.ts';

interface Joining {
  readonly settings: Settings;
  readonly runtime: Runtime;
  readonly store: Store;
  readonly teardown: Teardown;
  readonly host: HostWatcher;
  readonly listeners: Listeners;
  readonly amqp: ClientPort;
  /** The TLS port for AMQP, if its certificate is from the federation's authority. */
  readonly secureAmqp: ClientPort | undefined;
  readonly maxSockets: number;
  /** For `wss://` ports. The federation's authority can issue it only after this step. */
  certificate(this: void): SecureContextOptions | undefined;
}

interface Joined {
  readonly topology: KeyedTopology;
  /** The addresses of the setting `listen`, each with the port that it got. */
  readonly links: Address[];
}

async function keyringOf({ settings, runtime }: Joining): Promise<Keyring> {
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
  return ring;
}

/** Runs `update` whenever the host's addresses change, or those at which the broker listens. */
function follow({ host, listeners, teardown }: Joining, update: () => void): void {
  teardown.add(host.changed.on(update));
  teardown.add(listeners.changed.on(update));
}

/** Loads mDNS, if the broker uses it, and returns what starts it. Nothing may be awaited once the topology runs. */
async function discoveryFor(
  joining: Joining,
  transport: BoundTransport,
  listening: () => Listening,
): Promise<((mesh: Mesh) => void) | undefined> {
  const { settings, runtime, host, teardown } = joining;
  if (!settings.mdns || settings.listen.every(({ host: at, scheme }) => scheme ?? isLoopback(at)))
    return undefined;
  const Mdns = await loadMdns();
  return (mesh) => {
    const pace = new MdnsPace(mesh, (address) => transport.peersAt(address));
    const mdns = new Mdns({
      runtime,
      id: transport.id,
      onDiscovery: (discovery) => transport.discovered.emit(discovery),
      pausesMs: (attachments) => pace.pausesMs(attachments),
      // A mobile broker may reach another by its uplink, and still be better off with a link in the dock.
      isKnown: (id) => (mesh.self.mobile ? mesh.neighbours().includes(id) : mesh.reachable(id)),
    });
    teardown.own(mdns);
    const serve = (): void => mdns.serve(attachmentsOf(listening().links, host.current));
    serve();
    follow(joining, serve);
  };
}

/** Listens for other brokers, starts to look for them, and tells them whenever this one's addresses change. */
export async function joinMesh(joining: Joining): Promise<Joined> {
  const { settings, runtime, store, host, listeners, teardown, certificate } = joining;
  const { name, subnet, zone, landmark, mobile, advertise, listen } = settings;
  const identity = await loadIdentity(settings.data);
  const key = await keyringOf(joining);
  const maxSockets = Math.floor(joining.maxSockets / listen.length);
  const transport = teardown.own(await startLibp2pTransport({ runtime, identity, maxSockets, certificate }));
  const bound: Bound[] = [];
  for (const address of listen)
    bound.push(await listeners.keep('--listen', address, (at) => transport.listen(at)));
  const listening = (): Listening => ({
    links: bound.map(({ address }) => address),
    advertise,
    amqp: joining.amqp.address,
    secureAmqp: joining.secureAmqp?.address,
  });
  const discover = await discoveryFor(joining, transport, listening);

  recordStart(store, settings);
  let told = whereaboutsOf(listening(), host.current, []);
  const topology = startTopology({
    runtime,
    transport,
    profile: { name, subnet, zone, landmark, mobile, ...told },
    key,
    join: settings.join.map(formatAddress),
    metered: meteredOf(settings),
    peerStore: memoryIn(store),
  });
  discover?.(topology);
  let members = topology.members();
  const tell = (): void => {
    members = topology.members();
    const others = members.filter(({ id }) => id !== transport.id);
    const whereabouts = whereaboutsOf(listening(), host.current, others);
    if (isDeepStrictEqual(whereabouts, told)) return;
    if (!isDeepStrictEqual(whereabouts.addresses, told.addresses))
      runtime.log.info({ addresses: whereabouts.addresses }, "this broker's addresses have changed");
    told = whereabouts;
    topology.setWhereabouts(whereabouts);
  };
  tell();
  follow(joining, tell);
  teardown.add(topology.changed.on(() => topology.members() !== members && tell()));
  return { topology, links: [...listening().links] };
}
