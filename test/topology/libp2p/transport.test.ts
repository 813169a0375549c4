import { networkInterfaces } from 'node:os';
import { describe, expect, test } from 'vitest';
import { SimProcess } from '../../../bench/sim/process.ts';
import { newIdentity, OwnIdentityError } from '../../../topology/index.ts';
import { World } from '../harness.ts';
import { connected, dial, real, realTransport, record } from './real.ts';

function simulated() {
  const world = new World();
  let count = 0;
  return {
    start: async () =>
      world.network.transport(new SimProcess(world.scheduler), `id${++count}`, `host${count}:1`),
    until: (done) => world.until(done, 10_000),
  };
}

describe.each([
  ['simulated', simulated],
  ['TCP', () => real()],
  ['ws', () => real('ws://127.0.0.1:0')],
  ['wss', () => real('wss://127.0.0.1:0')],
])('the %s transport', (_name, newNetwork) => {
  test("tells each end the other's id, and carries bytes both ways", async () => {
    const network = newNetwork();
    const { a, b, near, far } = await connected(network);
    expect([near.connection.peer, far.connection.peer]).toEqual([b.id, a.id]);
    far.connection.send(Buffer.from('down'));
    near.connection.send(Buffer.from('u'));
    near.connection.send(Buffer.from('p'));
    await network.until(() => near.bytes === 4 && far.bytes === 2);
    expect([near, far].map(({ parts }) => Buffer.concat(parts).toString())).toEqual(['down', 'up']);
  });

  test('pushes back and drains, time after time, and keeps the order', async () => {
    const network = newNetwork();
    const { near, far } = await connected(network);
    const sent = [];
    for (let round = 0; round < 3; round++) {
      do sent.push(Buffer.alloc(60_000, sent.length));
      while (near.connection.send(sent.at(-1)) && sent.length < 1000);
      const { drains } = near;
      await network.until(() => near.drains > drains);
    }
    await network.until(() => far.bytes === sent.length * 60_000);
    expect(sent.length).toBeLessThan(1000);
    expect(Buffer.concat(far.parts).equals(Buffer.concat(sent))).toBe(true);
  });

  test.each([
    ['near', 'far'],
    ['far', 'near'],
  ])('reports a close at the %s end to the %s end alone', async (closer, other) => {
    const network = newNetwork();
    const ends = await connected(network);
    ends[closer].connection.close();
    await network.until(() => ends[other].closes === 1);
    expect(ends[closer].closes).toBe(0);
    expect(ends[other].connection.send(Buffer.from('late'))).toBe(false);
  });

  test('on stopping, delivers what was sent, closes, and takes no more dials', async () => {
    const network = newNetwork();
    const { a, b, near, far } = await connected(network);
    const [address] = b.addresses;
    far.connection.send(Buffer.from('last words'));
    await b.stop();
    await network.until(() => near.closes === 1);
    expect(near.bytes).toBe(10);
    expect(await dial(network, a, address)).toBeInstanceOf(Error);
  });

  test('makes a separate connection for each of a dozen dials at once, but none for a cancelled one', async () => {
    const network = newNetwork();
    const { a, b, accepted } = await connected(network);
    const results = [];
    const note = (result) => results.push(record(result));
    a.dial(b.addresses[0], note).cancel();
    for (let count = 0; count < 12; count++) a.dial(b.addresses[0], note);
    await network.until(() => results.length === 12 && accepted.length === 13);
    expect(accepted.filter((end) => end.closes > 0)).toEqual([]);
  });

  test('closes a connection that nobody takes', async () => {
    const network = newNetwork();
    const [a, b] = [await network.start(), await network.start()];
    const outcome = await dial(network, a, b.addresses[0]);
    await network.until(() => outcome instanceof Error || outcome.closes === 1);
    expect(outcome.bytes ?? 0).toBe(0);
  });

  test('names a dial to its own identity', async () => {
    const network = newNetwork();
    const a = await network.start();
    expect(await dial(network, a, a.addresses[0])).toBeInstanceOf(OwnIdentityError);
  });
});

describe('libp2p alone', () => {
  const hasIpv6 = Object.values(networkInterfaces()).some((all) =>
    all.some(({ address }) => address === '::1'),
  );

  async function reaches(listen, addressOf) {
    const [a, b] = [await realTransport({ listen: [] }), await realTransport({ listen })];
    b.accepted.on(record);
    expect(b.addresses).toHaveLength(listen.length);
    const ends = await Promise.all(b.addresses.map((address) => dial(real(), a, addressOf(address))));
    return ends.every((end) => end.connection?.peer === b.id);
  }

  test('listens on several addresses, and dials host names', async () => {
    const byName = (address) => address.replace('127.0.0.1', 'localhost');
    expect(await reaches(['127.0.0.1:0', '127.0.0.1:0'], byName)).toBe(true);
  });

  test.runIf(hasIpv6)('speaks IPv6', async () => {
    expect(await reaches(['[::1]:0'], (address) => address)).toBe(true);
  });

  test('reports bytes as they reach the socket, and answers small writes with none of its own', async () => {
    const { near, far } = await connected(real());
    for (let count = 1; count <= 20; count++) {
      near.connection.send(Buffer.from('x'));
      await real().until(() => far.bytes === count);
    }
    const signsOfLife = ({ parts }) => parts.filter((part) => part.length === 0).length;
    expect(signsOfLife(far)).toBeGreaterThanOrEqual(20);
    expect(signsOfLife(near)).toBeLessThan(5);
  });

  test('keeps its id with its identity', async () => {
    const identity = await newIdentity();
    expect((await realTransport({ identity })).id).toBe((await realTransport({ identity })).id);
  });

  test('reports a port in use, a malformed address and a damaged identity', async () => {
    const [taken] = (await realTransport()).addresses;
    const busy = await realTransport({ listen: ['127.0.0.1:0', taken] }).catch((error) => error);
    expect(busy.code).toBe('EADDRINUSE');
    await expect(realTransport({ identity: Buffer.from('junk') })).rejects.toThrow(/identity key is damaged/);
    expect((await dial(real(), await realTransport(), 'no port')).message).toMatch(/not an address/);
  });
});
