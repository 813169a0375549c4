import { existsSync } from 'node:fs';
import type { Server } from 'node:http';
import { join } from 'node:path';
import {
  type Certificates,
  listenForClients,
  openRealDisk,
  openStore,
  Qos,
  queueSettings,
  type RunningCore,
  type RunningFederation,
  startCore,
  startFederation,
  type Store,
} from '../../broker/index.ts';
import { startLandmark } from '../../landmark/index.ts';
import manifest from '../../package.json' with { type: 'json' };
import { startProposer } from '../../proposer/index.ts';
import type { Recovery } from '../../recovery/index.ts';
import { type Log, realClock, realRandom, type Runtime, windowShare } from '../../runtime/index.ts';
import { type Mesh, nameOf, type Topology } from '../../topology/index.ts';
import { AuthorityKeeper, readOrSetAside } from '../authority/index.ts';
import { BridgeRunner } from '../../features/bridge/control/index.ts';
import { routesOf } from '../http/api/index.ts';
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
import { RunningKeyDesk } from './key-admin.ts';
import { Teardown } from './teardown.ts';
import { givenCertificates, issuedCertificates } from './tls.ts';
import { joinMesh } from './topology.ts';

export interface Broker {
  /** Where it listens, with the real port in place of a 0. */
  readonly amqp: Address;
  readonly http: Address;
  readonly amqps: Address | undefined;
  readonly https: Address | undefined;
  readonly listen: readonly Address[];
  readonly mesh: Mesh;
  /** The size of the messages in all its copies. */
  readonly heldBytes: () => number;
  /** The memory above which publishers are blocked. */
  readonly maxMemoryBytes: number;
  /** The federation key in force. */
  key(this: void): Buffer;
  /** Resolves if the disk fails. The broker confirms nothing more then, and has closed itself. */
  readonly failed: Promise<Error>;
  /** Moves its entities to other brokers, as far as a bounded time allows. */
  handOver(): Promise<void>;
  /** Reads the TLS files again. Bad ones are logged, and leave the old certificate in use. */
  reloadCertificates(): Promise<void>;
  close(): Promise<void>;
}

/** What each step of the start needs. */
interface Start {
  readonly settings: Settings;
  readonly runtime: Runtime;
  readonly host: HostWatcher;
  readonly sockets: SocketLimits;
  readonly teardown: Teardown;
}

async function openData({ settings, runtime, teardown }: Start): Promise<Store> {
  const disk = await openRealDisk(join(settings.data, 'store'));
  // A broker that has an identity and no store may have lost its store.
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
  // The ports hand it their sockets. It starts to track those, and to time them out, at this event.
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
  // A browser that is asked for a certificate asks its user.
  const open = await port.listen(
    certificates.secure({ asksForCertificate: false }, (socket) => server.emit('connection', socket)),
  );
  teardown.add(() => open.close());
}

async function watchResources(
  federation: RunningFederation,
  store: Store,
  start: Start,
): Promise<ResourceAlarm> {
  const alarm = new ResourceAlarm(start.settings, start.runtime, store, federation);
  start.teardown.add(() => alarm.stop());
  await alarm.watch();
  return alarm;
}

async function startCoreOn(
  mesh: Mesh,
  federation: RunningFederation,
  qos: Qos,
  start: Start,
): Promise<RunningCore> {
  const { user: name, password } = start.settings;
  const administrator = name === undefined || password === undefined ? undefined : { name, password };
  const core = await startCore({
    runtime: start.runtime,
    federation,
    qos,
    administrator,
    nameOf: (id) => nameOf(mesh, id),
  });
  start.teardown.add(() => core.stop());
  start.teardown.add(
    qos.events.on(({ kind, subscription }) => core.management.announce(`qos.${kind}`, subscription)),
  );
  return core;
}

function startRecovery(
  topology: Topology,
  { entities }: RunningFederation,
  { demands }: Qos,
  start: Start,
): Recovery {
  const { settings, runtime, teardown } = start;
  if (settings.landmark && settings.recovery !== 'landmark')
    runtime.log.warn({}, '--landmark has no effect without --recovery landmark');
  const options = { runtime, topology, entities, demands, backstop: true };
  const recovery =
    settings.recovery === 'landmark'
      ? startLandmark(options)
      : startProposer({ ...options, proposers: settings.proposers });
  teardown.add(() => recovery.stop());
  return recovery;
}

async function assemble(start: Start): Promise<Broker> {
  const { settings, runtime, sockets, teardown } = start;

  // Whatever the operator can get wrong comes first, before other brokers hear of this one.
  const given = await givenCertificates(start);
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
  const keys = new RunningKeyDesk(topology, settings, runtime, authority);
  teardown.add(() => topology.stop().then(() => Promise.all([keys.saved(), authority.stop()])));
  const federation = startFederation({
    runtime,
    mesh: topology,
    store,
    settingsOf: queueSettings,
    maxMemoryBytes: maxMemoryBytes(settings),
  });
  teardown.add(() => federation.stop());
  const qos = new Qos({ runtime, mesh: topology, federation, store });
  teardown.add(() => qos.stop());
  const recovery = startRecovery(topology, federation, qos, start);
  const core = await startCoreOn(topology, federation, qos, start);
  teardown.add(recovery.recorded.on((record) => core.management.announce('recovery.completed', record)));

  const alarm = await watchResources(federation, store, start);
  teardown.add(announceCapacity(topology, alarm, settings, runtime.clock));
  const certificates = given ?? (await issuedCertificates(start, authority));
  if (https && certificates) await listenForHttps(start, https, certificates, server.http);
  const tls = amqps && certificates && { listen: amqps.listen, certificates };
  const identity = { node: topology.self.name, version: manifest.version };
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
    ...identity,
  });
  teardown.add(() => clients.close());
  const parts = { topology, qos, federation };
  const ports = {
    amqp: amqp.address,
    amqps: amqps?.address,
    http: http.address,
    https: https?.address,
    listen: links,
  };
  const bridges = new BridgeRunner({
    runtime,
    federation,
    core,
    windowShare: windowShare(alarm.maxMemoryBytes),
  });
  teardown.add(() => bridges.stop());
  const operator = new Operator({
    bridges,
    ...parts,
    runtime,
    core,
    clients,
    recovery,
    alarm,
    listeners: listenersOf(ports),
    version: manifest.version,
  });
  teardown.add(() => operator.stop());
  server.serve({
    core,
    health: () => operator.health(),
    clients,
    sessions: sessionsOf(runtime, core),
    routes: routesOf({
      ...parts,
      core,
      recovery,
      operator,
      keys,
      handOver: (withinMs) => handOver(parts, withinMs),
    }),
  });
  teardown.add(() => server.serve(undefined));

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
      const { left, hasTaker } = await handOver(parts, settings['hand-over-time']);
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

/** Resolves once clients can connect. If it rejects, nothing is left open. */
export async function startBroker(settings: Settings, log: Log): Promise<Broker> {
  const teardown = new Teardown(log);
  try {
    const sockets = await socketLimits(settings, log);
    const runtime = { clock: realClock, random: realRandom, log };
    const host = new HostWatcher(runtime);
    teardown.add(() => host.stop());
    return await assemble({ settings, runtime, host, sockets, teardown });
  } catch (error) {
    await teardown.run();
    throw error;
  }
}
