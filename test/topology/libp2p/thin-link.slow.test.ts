import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { LinkShaper } from '../../../bench/cluster/link-shaper.ts';
import { startProxy } from '../../../bench/cluster/proxy.ts';
import { realClock, realRandom, seededRandom, silentLog } from '../../../runtime/index.ts';
import { parseAddress } from '../../../topology/address.ts';
import { startTopology } from '../../../topology/index.ts';
import { dial, real, realTransport, record } from './real.ts';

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

test('a connection takes few bytes to set up, and then sends none of its own', async () => {
  const open = async (scheme) => {
    const centre = await realTransport({ listen: [`${scheme}127.0.0.1:0`] });
    centre.accepted.on(record);
    const counted = { bytes: 0 };
    const relay = createServer((near) => {
      const far = connect(parseAddress(centre.addresses[0]).port, '127.0.0.1');
      near.pipe(far).pipe(near);
      for (const socket of [near, far])
        socket.on('error', () => {}).on('data', ({ length }) => (counted.bytes += length));
    });
    onTestFinished(() => void relay.close());
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    const end = await dial(
      real(),
      await realTransport({ listen: [] }),
      `${scheme}127.0.0.1:${relay.address().port}`,
    );
    return { counted, end };
  };
  const both = await Promise.all(['', 'wss://'].map(open));
  const bytes = () => both.map(({ counted }) => counted.bytes);
  await setTimeout(3000);
  const [overTcp, overWss] = bytes();
  expect(overTcp).toBeLessThan(1000);
  expect(overWss).toBeLessThan(3500);
  // Left to themselves, libp2p pings every 10 s and yamux every 30 s.
  await setTimeout(32_000);
  expect(bytes()).toEqual([overTcp, overWss]);
  expect(both).toMatchObject([{ end: { closes: 0 } }, { end: { closes: 0 } }]);
});
