/**
 * `startBroker`, which `oigy start`, the library and the tests call. It constructs a broker's parts in order, and
 * registers each with a `Teardown` that stops them in reverse.
 */
import { existsSync } from 'node:fs';
import type { Server } from 'node:http';
import { join } from 'node:path';
import {
  type Certificates,
  firstAdministrator,
  listenForClients,
  openRealDisk,
  openStore,
  type Store,
} from '../../broker/index.ts';
import * as builtIn from '../../features/index.ts';
import manifest from '../../package.json' with { type: 'json' };
import { type Log, realClock, realRandom, type Runtime } from '../../runtime/index.ts';
import { type Stack, type StackOptions, startStack } from '../../stack/index.ts';
import type { Mesh } from '../../topology/index.ts';
import { AuthorityKeeper, readOrSetAside } from '../authority/index.ts';
import type { Feature, Plugin } from '../feature/index.ts';
import { type HandOver, type Parts, routesOf } from '../http/api/index.ts';
import { ApiServer, sessionsOf } from '../http/server/index.ts';
import { listenersOf, Operator } from '../operator/index.ts';
import type { Address, Settings } from '../settings/index.ts';
import {
  announceCapacity,
  maxMemoryBytes,
  ResourceAlarm,
  socketLimits,
  type SocketLimits,
  storeSizes,
} from '../resources/index.ts';
import { handOver } from './hand-over.ts';
import { type ClientPort, HostWatcher, Listeners } from '../network/index.ts';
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
  /** Returns the size of all messages that it has a copy of. */
  readonly heldBytes: () => number;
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
  const store = await openStore({
    runtime,
    disk,
    isExpected,
    wallClock: () => Date.now(),
    ...storeSizes(settings),
  });
  teardown.add(() => store.close());
  return store;
}

async function listenForHttp({ runtime, sockets, teardown }: Start, port: ClientPort): Promise<ApiServer> {
  const api = new ApiServer(runtime, sockets.http);
  const server = api.http;
  // The server never listens itself: the ports pass it their sockets. Node starts its time-outs only at this event.
  server.emit('listening');
  teardown.add(() => server.close().closeAllConnections());
  const open = await port.listen((socket) => server.emit('connection', socket));
  teardown.add(() => open.close());
  return api;
}

async function listenForHttps(
  { teardown }: Start,
  port: ClientPort,
  certificates: Certificates,
  server: Server,
): Promise<void> {
  // Ask for no client certificate, since a browser would prompt its user for one.
  const open = await port.listen(
    certificates.secure({ asksForCertificate: false }, (socket) => server.emit('connection', socket)),
  );
  teardown.add(() => open.close());
}

/** Starts the federation, the core and recovery on a topology that has just started. */
function startStackOn(
  start: Start,
  given: Pick<StackOptions, 'topology' | 'store' | 'administrator'>,
): Stack {
  const { settings, runtime, plugins, teardown } = start;
  const { recovery: mode, proposers } = settings;
  if (settings.landmark && mode !== 'landmark')
    runtime.log.warn({}, '--landmark has no effect without --recovery landmark');
  const options = {
    runtime,
    plugins,
    mode,
    proposers,
    backstop: true,
    maxMemoryBytes: maxMemoryBytes(settings),
  };
  const { federation, core, recovery } = startStack({ ...options, ...given }, (part) =>
    teardown.add(() => part.stop()),
  );
  teardown.add(recovery.recorded.on((record) => core.management.announce('recovery.completed', record)));
  return { federation, core, recovery };
}

/** Starts the operator and the features, and opens the HTTP API on them. */
function serveApi({ plugins, teardown }: Start, server: ApiServer, given: Omit<Parts, 'operator'>): void {
  const { runtime, core, clients } = given;
  const operator = new Operator(given);
  teardown.add(() => operator.stop());
  const parts = { ...given, operator };
  const features = plugins.map((plugin) => {
    const feature = plugin.start?.(parts) ?? {};
    teardown.add(() => feature.stop?.());
    return feature;
  });
  const routes = routesOf(parts, features);
  server.serve({
    core,
    clients,
    routes,
    sessions: sessionsOf(runtime, core),
    health: () => operator.health(),
  });
  teardown.add(() => server.serve(undefined));
}

async function assemble(start: Start): Promise<Broker> {
  const { settings, runtime, sockets, teardown } = start;

  // Every step that a bad setting can fail comes first, before other brokers hear of this one.
  const given = await givenCertificates(start);
  const { user: name, password } = settings;
  const login = name === undefined || password === undefined ? undefined : { name, password };
  const administrator = login && (await firstAdministrator(login, runtime.random));
  const store = await openData(start);
  const failed = new Promise<Error>((resolve) => store.failed.on(resolve));
  const kept = await readOrSetAside(settings.data, runtime.log);
  const listeners = new Listeners({ ...start, store });
  teardown.add(() => listeners.close());
  const http = await listeners.claim('--http', settings.http);
  const server = await listenForHttp(start, http);
  const https = settings.https && (await listeners.claim('--https', settings.https));
  const amqp = await listeners.claim('--amqp', settings.amqp);
  const amqps = settings.amqps && (await listeners.claim('--amqps', settings.amqps));

  const { topology, links } = await joinMesh({
    ...start,
    store,
    listeners,
    amqp,
    secureAmqp: given === undefined ? amqps : undefined,
    maxSockets: sockets.links,
  });
  const authority = new AuthorityKeeper(runtime, topology, settings.data, kept);
  const keys = new RunningKeyAdmin(topology, settings, runtime, authority);
  teardown.add(() => topology.stop().then(() => Promise.all([keys.saved(), authority.stop()])));
  const stack = startStackOn(start, { topology, store, administrator });
  const { federation, core } = stack;

  const alarm = new ResourceAlarm(settings, runtime, store, federation);
  teardown.add(() => alarm.stop());
  await alarm.watch();
  teardown.add(announceCapacity(topology, alarm, settings, runtime.clock));
  const certificates = given ?? (await issuedCertificates(start, authority));
  if (https && certificates) await listenForHttps(start, https, certificates, server.http);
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
    listen: links,
  };
  const drain = (withinMs: number): Promise<HandOver> => handOver(topology, federation, withinMs);
  const sources = { ...stack, runtime, topology, clients, alarm, listeners: listenersOf(ports), version };
  serveApi(start, server, { ...sources, keys, handOver: drain });

  return {
    ...ports,
    mesh: topology,
    key: () => keys.key,
    maxMemoryBytes: alarm.maxMemoryBytes,
    heldBytes: () => store.heldBytes,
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
): Promise<Broker> {
  const teardown = new Teardown(log);
  try {
    const plugins = await Promise.all(features.map((feature) => feature.load()));
    const sockets = await socketLimits(settings, log);
    const runtime = { clock: realClock, random: realRandom, log };
    const host = new HostWatcher(runtime);
    teardown.add(() => host.stop());
    return await assemble({ settings, runtime, plugins, host, sockets, teardown });
  } catch (error) {
    await teardown.run();
    throw error;
  }
}
