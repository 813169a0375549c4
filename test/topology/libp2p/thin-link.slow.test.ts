import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { LinkShaper } from '../../../bench/cluster/link-shaper.ts';
import { startProxy } from '../../../bench/cluster/proxy.ts';
import { realClock, realRandom, seededRandom, silentLog } from '../../../runtime/index.ts';
import { parseAddress } from '../../../topology/address.ts';
import { startTopology } from '../../../topology/index.ts';
import { realTransport } from './real.ts';

test('links come up over TCP and wss at 9.6 kbit/s with a round trip of 2 s', async () => {
  const key = randomBytes(32);
  const runtime = { clock: realClock, random: realRandom, log: silentLog };
  const cleanUps = [];
  const start = (transport, name, join) => {
    const profile = { name, subnet: name, zone: '', landmark: false, addresses: [], clientAddress: '' };
    const peerStore = { load: () => undefined, save() {} };
    const topology = startTopology({ runtime, transport, key, join, profile, peerStore });
    cleanUps.push(() => topology.stop());
    return topology;
  };
  const link = async (scheme) => {
    const [field, centre] = [
      await realTransport({ listen: [] }),
      await realTransport({ listen: [`${scheme}127.0.0.1:0`] }),
    ];
    const [there, back] = [1, 2].map((seed) => new LinkShaper(seededRandom(seed)));
    for (const shaper of [there, back]) shaper.set({ bytesPerSecond: 1200, delayMs: 1000 });
    const proxy = await startProxy({ port: () => parseAddress(centre.addresses[0]).port, there, back });
    cleanUps.push(() => proxy.close());
    start(centre, 'centre', []);
    const topology = start(field, 'field', [`${scheme}127.0.0.1:${proxy.port}`]);
    await expect.poll(() => topology.reachable(centre.id), { timeout: 60_000, interval: 200 }).toBe(true);
  };
  const outcomes = await Promise.allSettled(['', 'wss://'].map(link));
  for (const cleanUp of cleanUps) await cleanUp();
  expect(outcomes).toMatchObject([{ status: 'fulfilled' }, { status: 'fulfilled' }]);
}, 90_000);
