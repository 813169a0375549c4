import { createHmac } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { SimProcess } from '../../../bench/sim/process.ts';
import { schema, Writer } from '../../../runtime/index.ts';
import { writeFrame } from '../../../topology/framing.ts';
import { linkFrame } from '../../../topology/wire.ts';
import { KEY, newPeerStore, World } from '../harness.ts';

const idsOf = ({ topology }) => topology.members().map(({ id }) => id);

describe('joining', () => {
  test('one address leads to a full mesh, and an idle broker then writes and signals nothing', async () => {
    const world = new World();
    const { e } = await world.form('abcde');
    const { saves } = e.peerStore;
    let changes = 0;
    e.topology.changed.on(() => changes++);
    await world.run(120_000);
    expect(e.topology.neighbours()).toEqual(['a', 'b', 'c', 'd']);
    expect([e.peerStore.saves, changes, world.events()]).toEqual([saves, 0, []]);
  });

  test('a join address is tried for ever', async () => {
    const world = new World();
    const a = world.start('a', { join: ['b:7400'] });
    await world.run(1_000_000);
    world.start('b');
    await world.run(3100);
    expect(a.topology.reachable('b')).toBe(true);
  });

  test('a broker whose join addresses stay silent says so once, unless it has found another broker', async () => {
    const world = new World();
    const lonely = world.start('x', { join: ['typo:7400'] });
    const joined = world.start('b', { join: ['typo:7400', 'a:7400'] });
    await world.run(3000);
    expect(lonely.complaints).toEqual([]);
    world.start('a');
    await world.run(60_000);
    expect(lonely.complaints).toEqual([expect.stringMatching(/no broker has answered.*--join/)]);
    expect(joined.complaints).toEqual([]);
  });

  test('a newcomer is unsteady until it has joined, or has failed to', async () => {
    const world = new World();
    expect(world.start('a').topology.steady).toBe(true);
    world.network.isolate('d');
    const [b, c, d] = ['a:7400', 'nowhere:1', 'a:7400'].map((peer, index) =>
      world.start('bcd'[index], { join: [peer] }),
    );
    expect([b, c, d].map(({ topology }) => topology.steady)).toEqual([false, false, false]);
    await world.until(() => b.topology.steady, 50);
    expect(b.topology.reachable('a')).toBe(true);
    await world.run(200);
    expect([c.topology.steady, d.topology.steady]).toEqual([true, false]);
    await world.until(() => d.topology.steady, 2000);
  });

  test('a discovered broker is dialled', async () => {
    const world = new World();
    for (const id of 'ab') world.start(id);
    world.network.announce('b:7400');
    await world.run(200);
    expect(world.whole()).toBe(true);
  });

  test('a restart from the peer store is unsteady until the peers are back, or for two seconds', async () => {
    const world = new World();
    const { a, b } = await world.form('ab');
    a.process.kill();
    const second = world.start('a');
    expect([second.topology.steady, idsOf(second)]).toEqual([false, ['a', 'b']]);
    await world.until(() => second.topology.steady, 100);
    expect(second.topology.reachable('b')).toBe(true);
    second.process.kill();
    b.process.kill();
    const third = world.start('a');
    await world.run(1900);
    expect(third.topology.steady).toBe(false);
    await world.until(() => third.topology.steady, 300);
  });

  test.each([
    ['its memory', undefined],
    ['a wiped memory', newPeerStore()],
  ])(
    'an instant restart with %s is lost and found everywhere, at its new address',
    async (_name, peerStore) => {
      const world = new World();
      const { a, b, c } = await world.form('abc', ['ab', 'bc']);
      c.process.kill();
      const again = world.start('c', { listen: ['elsewhere:1'], peerStore, join: ['b:7400'] });
      await world.run(50);
      for (const { events, topology } of [a, b]) {
        expect(events.filter((event) => event !== 'closed c')).toEqual(['lost c', 'found c']);
        expect(topology.member('c')).toEqual(again.topology.self);
      }
      expect(again.complaints).toEqual([]);
    },
  );

  test("a restart whose old connections never closed isn't taken for a clone", async () => {
    const world = new World();
    const { a, b } = await world.form('ab');
    b.process.freeze();
    const again = world.start('b', { join: ['a:7400'] });
    await world.until(() => again.topology.reachable('a'), 500);
    expect([...a.complaints, ...again.complaints]).toEqual([]);
  });

  test('a damaged peer store is reported, and the broker still starts', async () => {
    const world = new World();
    const { a } = await world.form('ab');
    a.process.kill();
    a.peerStore.bytes[40] ^= 1;
    expect(world.start('a').complaints).toEqual([expect.stringContaining('--join')]);
    await world.until(() => world.whole(), 1000);
  });

  test('two brokers that can only dial out talk through a third', async () => {
    const world = new World();
    for (const id of 'ac') world.network.dialOutOnly(id);
    for (const id of 'abc') world.start(id, { join: ['b:7400'] });
    await world.run(5000);
    expect(world.brokers.a.topology.distance('c').hops).toBe(2);
  });

  test('traffic moves to the network that still works, with nobody suspected', async () => {
    const world = new World();
    const a = world.start('a', { listen: ['a-wire:1', 'a-radio:1'] });
    const b = world.start('b', { listen: ['b-wire:1', 'b-radio:1'], join: ['a-wire:1'] });
    await world.run(5000);
    world.clearEvents();
    const end = a.open('b');
    for (const [index, network] of ['wire', 'radio', 'wire'].entries()) {
      for (const id of 'ab') world.network.unplug(`${id}-${network}:1`);
      end.lane.send(Buffer.from(network));
      await world.until(() => b.accepted[0]?.frames.length === index + 1, 600);
      await world.run(2000);
      world.network.healAll();
      await world.run(4000);
    }
    expect([world.events(), end.closes]).toEqual([[], 0]);
  });
});

/** Dials broker a as a hand-made peer. */
async function expectDisconnection(world, reply) {
  let closed = false;
  const transport = world.network.transport(new SimProcess(world.scheduler), 'x', []);
  transport.dial('a:7400', (connection) =>
    connection.attach({ onData: (bytes) => connection.send(reply(bytes)), onClose: () => (closed = true) }),
  );
  await world.until(() => closed, 16_000);
}

describe('refusing', () => {
  test('a wrong key gives one line on each side, and the stranger is sent only a nonce and a proof', async () => {
    const world = new World();
    const { a } = await world.form('ab');
    const x = world.start('x', { join: ['a:7400'], key: Buffer.alloc(32, 1) });
    await world.run(500);
    expect(world.network.traffic('x').receivedBytes).toBe(2 * (4 + 1 + 1 + 32));
    await world.run(60_000);
    for (const { complaints } of [a, x]) expect(complaints).toEqual([expect.stringContaining('OIGY_KEY')]);
    expect([idsOf(a), idsOf(x)]).toEqual([['a', 'b'], ['x']]);
  });

  test.each([
    ['echoes what it hears', (bytes) => bytes],
    ['announces a huge frame', () => Buffer.from([0, 1, 0, 0])],
    ['skips the proof', () => Buffer.from([0, 0, 0, 1, 3])],
    ['says nothing', () => Buffer.alloc(0)],
  ])('a peer that %s is disconnected', async (_name, reply) => {
    const world = new World();
    const a = world.start('a');
    await expectDisconnection(world, reply);
    expect(idsOf(a)).toEqual(['a']);
  });

  const hello = (oldestVersion) => ({
    type: 'hello',
    oldestVersion,
    newestVersion: 9,
    boot: 5,
    spare: false,
  });

  test.each([
    ['speaks only later versions', [hello(8)], 'Upgrade the older one'],
    ['sends an unknown frame', [hello(1), { type: 'welcome' }, Buffer.from([99])], 'malformed frame'],
    [
      'sends a torn record',
      [hello(1), { type: 'welcome' }, { type: 'record', boot: 5, sequence: 1, body: Buffer.from([9]) }],
      'malformed frame',
    ],
  ])('a holder of the key that %s loses its own link only', async (_name, frames, complaint) => {
    const world = new World();
    const { a } = await world.form('ab');
    const nonce = Buffer.alloc(32, 3);
    const reply = (challenge) => {
      const hmac = createHmac('sha256', KEY).update('oigy link\0x\0a\0');
      const mac = hmac.update(nonce).update(challenge.subarray(-32)).digest();
      const out = new Writer();
      for (const frame of [{ type: 'challenge', nonce }, { type: 'proof', macs: mac }, ...frames])
        writeFrame(out, Buffer.isBuffer(frame) ? frame : schema.encode(linkFrame, frame));
      return out.take();
    };
    let heard = 0;
    await expectDisconnection(world, (bytes) => (heard++ === 0 ? reply(bytes) : Buffer.alloc(0)));
    expect(a.complaints).toEqual([expect.stringContaining(complaint)]);
    expect([a.topology.neighbours(), world.events()]).toEqual([['b'], []]);
  });

  test.each(['b', 'c'])('a clone that dials %s is refused until the original has gone', async (peer) => {
    const world = new World();
    const { a, c } = await world.form('abc', ['ab', 'bc']);
    world.network.heal('a', peer);
    world.network.refuse('c', 'a');
    a.process.kill();
    const original = world.start('a', { listen: [], peerStore: newPeerStore(), join: ['b:7400'] });
    await world.run(1000);
    world.clearEvents();
    const clone = world.start('a', { as: 'copy', join: [`${peer}:7400`] });
    await world.run(30_000);
    expect(clone.complaints).toEqual([expect.stringContaining("this broker's identity")]);
    expect(world.brokers[peer].complaints).toEqual([expect.stringContaining('identity of another')]);
    expect(world.events()).toEqual([]);
    original.process.kill();
    await world.until(() => c.topology.member('a').name === 'copy' && c.topology.reachable('a'), 4500);
  });

  test('of two clones that joined separate islands, one gives way when the islands meet', async () => {
    const world = new World();
    world.network.cut('b', 'c');
    const b = world.start('b', { join: ['c:7400'] });
    world.start('c');
    const twins = ['b', 'c'].map((peer) => world.start('a', { as: `a${peer}`, join: [`${peer}:7400`] }));
    await world.run(2000);
    world.network.healAll();
    await world.run(15_000);
    world.clearEvents();
    await world.run(30_000);
    expect(world.events()).toEqual([]);
    expect(b.topology.reachable('a')).toBe(true);
    expect(twins.filter(({ topology }) => topology.reachable('b'))).toHaveLength(1);
  });
});

describe('the operator', () => {
  test('draining shows at once here, and soon everywhere', async () => {
    const world = new World();
    const { a, c } = await world.form('abc', ['ab', 'bc']);
    a.topology.setDraining(true);
    expect([a.topology.self.draining, a.topology.member('a').draining]).toEqual([true, true]);
    await world.until(() => c.topology.member('a').draining, 10);
  });

  test('forgetting reaches a broker that was down, lasts, and ends when the forgotten one returns', async () => {
    const world = new World();
    const { a, b, c } = await world.form('abc');
    for (const { process } of [b, c]) process.kill();
    a.topology.forget('c');
    await world.run(100);
    a.process.kill();
    const survivors = [world.start('a'), world.start('b')];
    await world.run(3000);
    for (const broker of survivors)
      expect([idsOf(broker), broker.topology.isForgotten('c')]).toEqual([['a', 'b'], true]);
    world.start('c');
    await world.until(() => world.whole(), 1000);
    for (const { topology } of survivors) expect(topology.isForgotten('c')).toBe(false);
  });

  test('stopping tells the peers, resolves probes and leaves no timer', async () => {
    const world = new World();
    const { a, b } = await world.form('abc', ['ab', 'bc']);
    const end = a.open('c');
    const probe = a.topology.probe('c');
    await a.topology.stop();
    expect(await probe).toBeUndefined();
    await world.until(() => !b.topology.reachable('a'), 5);
    await world.run(10);
    for (const id of 'bc') await world.brokers[id].topology.stop();
    await world.run(10);
    let woken = 0;
    for (const { process } of world.live()) process.post = () => woken++;
    await world.run(60_000);
    expect([woken, end.closes, a.events]).toEqual([0, 0, []]);
  });
});
