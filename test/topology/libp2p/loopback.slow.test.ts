import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { realClock, realRandom } from '../../../runtime/index.ts';
import { MAX_FRAME_BYTES, newIdentity } from '../../../topology/index.ts';
import { newPeerStore, observe, profileOf, pump } from '../harness.ts';
import { realTransport } from './real.ts';

async function start(name, { identity, advertise, peerStore = newPeerStore(), ...options } = {}) {
  const transport = await realTransport({ identity });
  const [address] = transport.addresses;
  const profile = profileOf(name, advertise ? await advertise(address) : [address]);
  const broker = observe({ clock: realClock, random: realRandom, transport, profile, peerStore, ...options });
  onTestFinished(() => broker.topology.stop());
  return { ...broker, id: transport.id, address, peerStore };
}

function portOf(address) {
  return Number(address.split(':')[1]);
}

async function startProxy(target) {
  const sockets = [];
  const server = createServer((inner) => {
    const outer = connect(portOf(target), '127.0.0.1');
    for (const socket of [inner, outer]) sockets.push(socket.on('error', () => {}));
    inner.pipe(outer).pipe(inner);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(close);
  return { address: `127.0.0.1:${server.address().port}`, close };
}

test('brokers join by one address, and a restarted one returns from its peer store on a new port', async () => {
  const identity = await newIdentity();
  const a = await start('a');
  const b = await start('b', { join: [a.address] });
  const c = await start('c', { join: [a.address], identity });
  await expect.poll(() => [a, b, c].map(({ topology }) => topology.neighbours().length)).toEqual([2, 2, 2]);
  await c.topology.stop();
  await expect.poll(() => b.events).toContain(`lost ${c.id}`);
  const again = await start('c', { identity, peerStore: c.peerStore });
  await expect.poll(() => b.topology.reachable(c.id)).toBe(true);
  expect(b.topology.member(c.id)).toEqual(again.topology.self);
  expect([...a.complaints, ...b.complaints, ...again.complaints]).toEqual([]);
});

test('a lane survives the loss of its link in mid-stream, and nobody dials round the advertised proxy', async () => {
  let proxy;
  const a = await start('a', { advertise: async (address) => [(proxy = await startProxy(address)).address] });
  const b = await start('b', { join: [a.address] });
  const c = await start('c', { join: [b.address], advertise: () => [] });
  await expect.poll(() => [a, b, c].map(({ topology }) => topology.neighbours().length)).toEqual([2, 2, 2]);
  const sent = Array.from({ length: 200 }, (_, index) =>
    Buffer.alloc(index === 150 ? MAX_FRAME_BYTES : 50_000, index),
  );
  const end = c.open(a.id, 'bulk');
  await expect.poll(() => a.accepted.length).toBe(1);
  const [far] = a.accepted;
  far.onFrame = () => far.frames.length === 50 && proxy.close();
  const rest = [...sent];
  pump(end, () => rest.shift());
  await expect.poll(() => far.frames.length).toBe(sent.length);
  expect(far.frames.every((frame, index) => frame.equals(sent[index]))).toBe(true);
  expect((await c.topology.probe(a.id)).hops).toBe(2);
});

test('a wrong key gets no link, and garbage on the port harms nobody', async () => {
  const a = await start('a');
  const stranger = await start('x', { join: [a.address], key: Buffer.alloc(32, 9) });
  const socket = connect(portOf(a.address), '127.0.0.1').on('error', () => {});
  await new Promise((resolve) => socket.end(Buffer.alloc(5000, 0xff)).resume().on('close', resolve));
  for (const { complaints, topology } of [a, stranger]) {
    await expect.poll(() => complaints).toEqual([expect.stringContaining('OIGY_KEY')]);
    expect(topology.members()).toHaveLength(1);
  }
  const b = await start('b', { join: [a.address] });
  await expect.poll(() => a.topology.neighbours()).toEqual([b.id]);
});
