/**
 * `startBroker`, which `oigy start`, the library and the tests call. It constructs a broker's parts in order, and
 * registers each with a `Teardown` that stops them in reverse.
 */
import { existsSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import {
  checkFirstAdministrator,
  listenForClients,
  openRealDisk,
  openStore,
  type Store,
} from '../../broker/index.ts';
import * as builtIn from '../../features/index.ts';
import manifest from '../../package.json' with { type: 'json' };
import { type Log, realClock, realRandom, type Runtime, type Scrypt } from '../../runtime/index.ts';
import { startStack } from '../../stack/index.ts';
import type { Mesh } from '../../topology/index.ts';
import { AuthorityReplica, readOrSetAside } from '../authority/index.ts';
import type { Feature, Plugin } from '../feature/index.ts';
import { type HandOver, type Parts, routesOf } from '../http/api/index.ts';
import { ApiServer, sessionsOf } from '../http/server/index.ts';
import { Inquiries } from '../inquiries/index.ts';
import { readSavedLinks, SiteLinks } from '../links/index.ts';
import { type ClientPort, HostWatcher, Listeners } from '../network/index.ts';
import { listenersOf, Operator } from '../operator/index.ts';
import {
  announceCapacity,
  maxMemoryBytes,
  ResourceAlarm,
  socketLimits,
  type SocketLimits,
  storeSizes,
} from '../resources/index.ts';
import type { Address, Settings } from '../settings/index.ts';
import { handOver } from './hand-over.ts';
import { RunningKeyAdmin } from './key-admin.ts';
import { Teardown } from './teardown.ts';
import { givenCertificates, issuedCertificates } from './tls.ts';
import { joinMesh } from './topology.ts';

/** A running broker, as the program that started it sees it. */
export interface Broker {
  /** The addresses at which it listens, with the real port in place of a 0. */
  readonly amqp: Address;
  readonly http: Address;
  readonly amqps: Address | undefined;
  readonly https: Address | undefined;
  readonly listen: readonly Address[];
  readonly mesh: Mesh;
  /** Returns the size of all messages that it has a copy of while a backlog on disk is busy, and otherwise 0. */
  readonly backlogBytes: () => number;
  /** The memory above which publishers are blocked. */
  readonly maxMemoryBytes: number;
  /** Returns the federation key that is in force. */
  key(this: void): Buffer;
  /** Resolves if the disk fails. By then the broker has stopped confirming, and has closed itself. */
  readonly failed: Promise<Error>;
  /** Moves its queues and exchanges to other brokers, for at most the setting `hand-over-time`. */
  handOver(): Promise<void>;
  /** Reads the TLS files again. If they are bad, that is logged and the old certificate stays in use. */
  reloadCertificates(): Promise<void>;
  close(): Promise<void>;
}

/** What the steps of a start share. */
interface Start {
  readonly settings: Settings;
  readonly runtime: Runtime;
  readonly plugins: readonly Plugin[];
  readonly host: HostWatcher;
  readonly sockets: SocketLimits;
  readonly teardown: Teardown;
}

async function openData({ settings, runtime, teardown }: Start): Promise<Store> {
  const disk = await openRealDisk(join(settings.data, 'store'));
  // A broker that has an identity has run before, so a missing store was lost and is not just new.
  const isExpected = existsSync(join(settings.data, 'identity'));
  const options = { runtime, disk, isExpected, wallClock: () => Date.now() };
  const store = await openStore({ ...options, ...storeSizes(settings) });
  teardown.add(() => store.close());
  return store;
}

async function serveOn(
  { teardown }: Start,
  port: ClientPort,
  accept: (socket: Socket) => void,
): Promise<void> {
  const open = await port.listen(accept);
  teardown.add(() => open.close());
}

/** Starts the operator and the features, and opens the HTTP API on them. */
function serveApi({ plugins, teardown }: Start, server: ApiServer, given: Omit<Parts, 'operator'>): void {
  const { runtime, core, clients } = given;
  const parts = { ...given, operator: teardown.own(new Operator(given)) };
  const features = plugins.map((plugin) => teardown.own(plugin.start?.(parts) ?? {}));
  const [routes, sessions] = [routesOf(parts, features), sessionsOf(runtime, core)];
  server.serve({ core, clients, routes, sessions, health: () => parts.operator.health() });
  teardown.add(() => server.serve(undefined));
}

async function assemble(start: Start): Promise<Broker> {
  const { settings, runtime, sockets, teardown } = start;

  // Every step that a bad setting can fail comes first, before other brokers hear of this one.
  const given = await givenCertificates(start);
  const { user: name, password } = settings;
  const administrator = name === undefined || password === undefined ? undefined : { name, password };
  if (administrator !== undefined) checkFirstAdministrator(administrator);
  const store = await openData(start);
  const failed = new Promise<Error>((resolve) => store.failed.on(resolve));
  const kept = await readOrSetAside(settings.data, runtime.log);
  const saved = await readSavedLinks(settings.data, runtime.log);
  const listeners = new Listeners({ ...start, store });
  teardown.add(() => listeners.close());
  const http = await listeners.claim('--http', settings.http);
  const server = teardown.own(new ApiServer(runtime, sockets.http));
  await serveOn(start, http, server.accept);
  const https = settings.https && (await listeners.claim('--https', settings.https));
  const amqp = await listeners.claim('--amqp', settings.amqp);
  const amqps = settings.amqps && (await listeners.claim('--amqps', settings.amqps));

  let certificates = given;
  const { topology, links: listen } = await joinMesh({
    ...start,
    store,
    listeners,
    amqp,
    secureAmqp: given === undefined ? amqps : undefined,
    maxSockets: sockets.links,
    certificate: () => certificates?.context,
  });
  const authority = new AuthorityReplica(runtime, topology, settings.data, kept);
  const keys = new RunningKeyAdmin(topology, settings, runtime, authority);
  teardown.add(() => topology.stop().then(() => Promise.all([keys.saved(), authority.stop()])));
  const inquiries = new Inquiries(runtime, topology);
  const links = teardown.own(new SiteLinks({ runtime, topology, inquiries, settings, saved }));
  const { recovery: mode, proposers } = settings;
  if (settings.landmark && mode !== 'landmark')
    runtime.log.warn({}, '--landmark has no effect without --recovery landmark');
  const options = {
    mode,
    proposers,
    backstop: true,
    administrator,
    maxMemoryBytes: maxMemoryBytes(settings),
  };
  const stack = startStack({ ...start, ...options, topology, store }, (part) => teardown.own(part));
  const { federation, core, recovery } = stack;
  teardown.add(recovery.recorded.on((record) => core.management.announce('recovery.completed', record)));

  const alarm = teardown.own(new ResourceAlarm(settings, runtime, store, federation));
  await alarm.watch();
  teardown.add(announceCapacity(topology, alarm, settings, runtime.clock));
  certificates ??= await issuedCertificates(start, authority);
  // Ask for no client certificate over HTTPS, since a browser would prompt its user for one.
  if (https && certificates)
    await serveOn(start, https, certificates.secure({ asksForCertificate: false }, server.accept));
  const tls = amqps && certificates && { listen: amqps.listen, certificates };
  const { version } = manifest;
  const clients = await listenForClients({
    runtime,
    core,
    alarm,
    consumerTimeoutMs: settings['consumer-timeout'],
    tls,
    mesh: topology,
    maxConnections: sockets.amqp,
    maxRefusals: sockets.refusals,
    listen: amqp.listen,
    node: topology.self.name,
    version,
  });
  teardown.add(() => clients.close());
  const ports = {
    amqp: amqp.address,
    amqps: amqps?.address,
    http: http.address,
    https: https?.address,
    listen,
  };
  const drain = (withinMs: number): Promise<HandOver> => handOver(topology, federation, withinMs);
  const sources = { ...stack, runtime, topology, clients, alarm, listeners: listenersOf(ports), version };
  serveApi(start, server, { ...sources, inquiries, links, keys, handOver: drain });

  return {
    ...ports,
    mesh: topology,
    key: () => keys.key,
    maxMemoryBytes: alarm.maxMemoryBytes,
    backlogBytes: () => (store.hasBusyBacklog ? store.heldBytes : 0),
    failed: failed.then(async (error) => {
      runtime.log.error({ error }, 'the disk failed: stopping, so that other brokers take over');
      await teardown.run();
      return error;
    }),
    async handOver() {
      const { left, hasTaker } = await drain(settings['hand-over-time']);
      if (left > 0 && hasTaker)
        runtime.log.warn(
          { left },
          'some entities were not handed over: they are recovered as after a failure',
        );
    },
    reloadCertificates: async () => certificates?.reload(),
    close: () => teardown.run(),
  };
}

/** Starts a broker, and resolves once clients can connect. If it rejects, nothing is left open. */
export async function startBroker(
  settings: Settings,
  log: Log,
  features: readonly Feature[] = Object.values(builtIn),
  scrypt?: Scrypt,
): Promise<Broker> {
  const teardown = new Teardown(log);
  try {
    const plugins = await Promise.all(features.map((feature) => feature.load()));
    const sockets = await socketLimits(settings, log);
    const runtime = { clock: realClock, random: realRandom, log, scrypt };
    const host = teardown.own(new HostWatcher(runtime));
    return await assemble({ settings, runtime, plugins, host, sockets, teardown });
  } catch (error) {
    await teardown.run();
    throw error;
  }
}
