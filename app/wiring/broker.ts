import { join } from 'node:path';
import {
  listenForClients,
  openRealDisk,
  openStore,
  queueSettings,
  type RunningCore,
  type RunningFederation,
  type Store,
  startCore,
  startFederation,
} from '../../broker/index.ts';
import { startLandmark } from '../../landmark/index.ts';
import manifest from '../../package.json' with { type: 'json' };
import { startProposer } from '../../proposer/index.ts';
import type { Recovery } from '../../recovery/index.ts';
import { type Log, type Runtime, realClock, realRandom } from '../../runtime/index.ts';
import type { Mesh, Topology } from '../../topology/index.ts';
import { type Api, createApiServer, routesOf } from '../http/index.ts';
import type { Address, Settings } from '../settings/index.ts';
import { handOver } from './hand-over.ts';
import { joinMesh } from './mesh.ts';
import { type Claim, claim, listenOn } from './ports.ts';
import { Teardown } from './teardown.ts';

const SHUTDOWN_HAND_OVER_MS = 8000;

export interface Broker {
  /** Where it listens, with the real port in place of a 0. */
  readonly amqp: Address;
  readonly http: Address;
  readonly listen: readonly Address[];
  readonly mesh: Mesh;
  /** Resolves if the disk fails. The broker confirms nothing more then, and has closed itself. */
  readonly failed: Promise<Error>;
  /** Moves its entities to other brokers, as far as a bounded time allows. */
  handOver(): Promise<void>;
  close(): Promise<void>;
}

/** What each step of the start needs. */
interface Start {
  readonly settings: Settings;
  readonly runtime: Runtime;
  readonly teardown: Teardown;
}

async function claimPort({ teardown }: Start, flag: string, address: Address): Promise<Claim> {
  const claimed = await claim(flag, address);
  teardown.add(() => claimed.release());
  return claimed;
}

async function openData({ settings, runtime, teardown }: Start): Promise<Store> {
  const store = await openStore({ runtime, disk: await openRealDisk(join(settings.data, 'store')) });
  teardown.add(() => store.close());
  return store;
}

async function listenForHttp(start: Start, api: () => Api | undefined): Promise<Address> {
  const { log } = start.runtime;
  const server = createApiServer(api, log);
  const address = await listenOn(server, '--http', start.settings.http);
  server.on('error', (error) => log.error({ error }, 'could not accept an HTTP client'));
  start.teardown.add(() => server.close().closeAllConnections());
  return address;
}

async function startCoreOn(mesh: Mesh, federation: RunningFederation, start: Start): Promise<RunningCore> {
  const { user: name, password } = start.settings;
  const administrator = name === undefined || password === undefined ? undefined : { name, password };
  const nameOf = (id: string): string => mesh.member(id)?.name ?? id;
  const core = await startCore({ runtime: start.runtime, federation, administrator, nameOf });
  start.teardown.add(() => core.stop());
  return core;
}

function startRecovery(topology: Topology, { entities }: RunningFederation, start: Start): Recovery {
  const { settings, runtime, teardown } = start;
  if (settings.landmark && settings.recovery !== 'landmark')
    runtime.log.warn({}, '--landmark has no effect without --recovery landmark');
  const options = { runtime, topology, entities, backstop: true };
  const recovery =
    settings.recovery === 'landmark'
      ? startLandmark(options)
      : startProposer({ ...options, proposers: settings.proposers });
  teardown.add(() => recovery.stop());
  return recovery;
}

async function assemble(start: Start): Promise<Broker> {
  const { settings, runtime, teardown } = start;
  let api: Api | undefined;

  // Whatever the operator can get wrong comes first, before other brokers hear of this one.
  const store = await openData(start);
  const failed = new Promise<Error>((resolve) => store.failed.on(resolve));
  const http = await listenForHttp(start, () => api);
  const amqp = await claimPort(start, '--amqp', settings.amqp);
  const links = await Promise.all(settings.listen.map((address) => claimPort(start, '--listen', address)));

  const topology = await joinMesh({ settings, runtime, store, links, amqp: amqp.address });
  teardown.add(() => topology.stop());
  const federation = startFederation({ runtime, mesh: topology, store, settingsOf: queueSettings });
  teardown.add(() => federation.stop());
  const recovery = startRecovery(topology, federation, start);
  const core = await startCoreOn(topology, federation, start);
  teardown.add(recovery.recorded.on((record) => core.management.announce('recovery.completed', record)));

  amqp.release();
  const identity = { node: settings.name, version: manifest.version };
  const clients = await listenForClients({ runtime, core, ...amqp.address, ...identity });
  teardown.add(() => clients.close());
  const parts = { topology, federation };
  api = {
    core,
    routes: routesOf({ ...parts, core, recovery, handOver: (withinMs) => handOver(parts, withinMs) }),
  };
  teardown.add(() => {
    api = undefined;
  });

  return {
    amqp: amqp.address,
    http,
    listen: links.map(({ address }) => address),
    mesh: topology,
    failed: failed.then(async (error) => {
      runtime.log.error({ error }, 'the disk failed: stopping, so that other brokers take over');
      await teardown.run();
      return error;
    }),
    async handOver() {
      const { left, hasTaker } = await handOver(parts, SHUTDOWN_HAND_OVER_MS);
      if (left > 0 && hasTaker) runtime.log.warn({ left }, 'some entities were not handed over in time');
    },
    close: () => teardown.run(),
  };
}

/** Resolves once clients can connect. If it rejects, nothing is left open. */
export async function startBroker(settings: Settings, log: Log): Promise<Broker> {
  const teardown = new Teardown(log);
  try {
    return await assemble({ settings, runtime: { clock: realClock, random: realRandom, log }, teardown });
  } catch (error) {
    await teardown.run();
    throw error;
  }
}
