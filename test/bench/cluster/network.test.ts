import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { ProxiedNetwork } from '../../../bench/cluster/network.ts';
import { seededRandom } from '../../../runtime/index.ts';

function end(socket) {
  const chunks = [];
  onTestFinished(() => void socket.destroy());
  socket.on('data', (chunk) => chunks.push(chunk)).on('error', () => {});
  return { socket, received: () => Buffer.concat(chunks) };
}

/** A connection that `a` dialled to `b`. */
async function linked() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const network = await ProxiedNetwork.start([['a', 'b']], () => server.address().port, seededRandom(1));
  onTestFinished(() => void server.close());
  onTestFinished(() => network.close());
  const dial = (flag) => {
    const flags = network.flags('a');
    return end(connect(Number(flags[flags.indexOf(flag) + 1].split(':')[1]), '127.0.0.1'));
  };
  const a = dial('--join');
  return { network, dial, a, b: end((await once(server, 'connection'))[0]) };
}

test('a one-way cut holds that direction back, and its close, until it heals', async () => {
  const { network, a, b } = await linked();
  network.shapeOneWay('a', 'b', { cut: true });
  a.socket.write('held');
  b.socket.write('passes');
  await expect.poll(() => String(a.received())).toBe('passes');
  a.socket.end();
  await once(a.socket, 'close');
  expect([b.received().length, b.socket.readableEnded]).toEqual([0, false]);

  network.heal('a', 'b');
  await once(b.socket, 'end');
  expect(String(b.received())).toBe('held');
});

test.each([
  ['a delay with jitter', { delayMs: 100, jitterMs: 50 }, 50],
  ['a throttle', { bytesPerSecond: 4_000_000 }, 250],
])('%s holds bytes back and keeps their order', async (_, conditions, leastMs) => {
  const { network, a, b } = await linked();
  network.shape('a', 'b', conditions);
  const bytes = randomBytes(1_000_000);
  const startMs = performance.now();
  a.socket.end(bytes);
  await once(b.socket, 'end');
  // A lower bound only, which a busy machine can't break.
  expect(performance.now() - startMs).toBeGreaterThanOrEqual(leastMs);
  expect(b.received().equals(bytes)).toBe(true);
});

test('the advertised address leads nowhere', async () => {
  const { dial, network } = await linked();
  const stray = dial('--advertise');
  await expect.poll(() => stray.socket.closed).toBe(true);
  expect(() => network.shape('a', 'c', { cut: true })).toThrow('no link between a and c');
});
