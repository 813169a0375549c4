/** The core of a lone broker, on a real store and topology, without any protocol. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { memoryIn } from '../../../app/data-directory/last-start.ts';
import { loadIdentity } from '../../../app/data-directory/secrets.ts';
import { createCore, queueSettingsFor } from '../../../broker/core/index.ts';
import { startFederation } from '../../../broker/federation/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { openRealDisk, openStore } from '../../../broker/store/index.ts';
import { encodeProperties } from '../../../broker/codec/amqp091/index.ts';
import { realClock, realRandom, silentLog } from '../../../runtime/index.ts';
import { startLibp2pTransport, startTopology } from '../../../topology/index.ts';
import { KEY, profileOf } from '../../topology/harness.ts';

export const runtime = { clock: realClock, random: realRandom, log: silentLog };
export const LOCAL = { address: '127.0.0.1', local: true };
export const REMOTE = { address: '192.0.2.7', local: false };
export const plain = {
  durable: true,
  exclusive: false,
  autoDelete: false,
  internal: false,
  arguments: new Map(),
};

export async function newDirectory() {
  const data = await mkdtemp(join(tmpdir(), 'oigy-core-'));
  onTestFinished(() => rm(data, { recursive: true, force: true }));
  return data;
}

export async function startLoneCore(options = {}, directory?: string) {
  const data = directory ?? (await newDirectory());
  const store = await openStore({ runtime, disk: await openRealDisk(join(data, 'store')) });
  const transport = await startLibp2pTransport({ runtime, identity: await loadIdentity(data) });
  const mesh = startTopology({
    runtime,
    transport,
    profile: profileOf('lone', []),
    key: KEY,
    join: [],
    peerStore: memoryIn(store),
  });
  const federation = startFederation({
    runtime,
    mesh,
    store,
    settingsOf: queueSettingsFor(options.claims ?? []),
  });
  const core = createCore({ runtime, federation, mesh, store, claims: [], ...options });
  let closed;
  const close = () =>
    (closed ??= (async () => {
      core.stop();
      federation.stop();
      await mesh.stop();
      await store.close();
    })());
  onTestFinished(close);
  return { ...core, close };
}

export async function startGuest(options = {}) {
  const core = await startLoneCore(options);
  return { core, client: core.connect(await core.login('guest', 'guest', LOCAL), '/') };
}

export const binding = (source, destination, routingKey = '') => ({
  source,
  destinationKind: 'queue',
  destination,
  routingKey,
  arguments: new Map(),
});

export const messageTo = (exchange, properties = encodeProperties({}), body = Buffer.from('body')) =>
  new Message(MessageFormat.amqp091, exchange, 'key', true, 0, NO_TTL, properties, body);
