import { describe, expect, test } from 'vitest';
import { SimProcess } from '../../../bench/sim/process.ts';
import { schema, silentLog, Writer } from '../../../runtime/index.ts';
import { writeFrame } from '../../../topology/framing.ts';
import { decodeKeyring, encodeKeyring, examine, requestJoin, newKeyring } from '../../../topology/index.ts';
import { MAX_KEYS } from '../../../topology/keys/keyring.ts';
import { linkFrame } from '../../../topology/wire.ts';
import { KEY, World } from '../harness.ts';
import { keyOf, knows, reached, split } from './helpers.ts';

const keysOf = (...brokers) => new Set(brokers.map((broker) => keyOf(broker).toString('hex')));
const everyAddress = (ids) => [...ids].map((id) => `${id}:7400`);

function restart(world, id) {
  return world.start(id, { key: decodeKeyring(encodeKeyring(world.brokers[id].topology.keys.ring)) });
}

/** Makes a visit as `id`, and runs the world until it is over. */
async function visit(world, id, address, act) {
  const clock = new SimProcess(world.scheduler);
  const transport = world.network.transport(clock, id, []);
  const runtime = { clock, random: world.random, log: silentLog };
  const outcome = act({ runtime, transport, address, patienceMs: 1000 }).catch((error) => error.message);
  await world.run(1100);
  return outcome;
}

describe('rotating', () => {
  test('a new key reaches every broker and nobody notices, and the old one admits no newcomer', async () => {
    const world = new World();
    const { a, b, c } = await world.form('abc', ['ab', 'bc']);
    const end = a.open('c');
    a.topology.keys.rotate([]);
    end.lane.send(Buffer.from('during'));
    await world.run(5000);
    expect([keysOf(a, b, c).size, keyOf(c).equals(KEY)]).toEqual([1, false]);
    expect([world.events(), end.closes, c.accepted[0].frames.length]).toEqual([[], 0, 1]);

    const stranger = world.start('x', { join: everyAddress('abc') });
    const newcomer = world.start('y', { join: ['c:7400'], key: keyOf(a) });
    await world.run(5000);
    expect([reached(stranger), reached(newcomer)]).toEqual(['x', 'abcy']);
  });

  test.each([
    [1, 'abc'],
    [MAX_KEYS - 1, 'abc'],
    [MAX_KEYS, 'c'],
  ])('a broker that was down for %i rotations then reaches %s', async (rotations, expected) => {
    const world = new World();
    const { a, b, c } = await world.form('abc');
    c.process.kill();
    for (let round = 0; round < rotations; round++) {
      [a, b][round % 2].topology.keys.rotate([]);
      await world.run(20);
    }
    a.process.kill();
    restart(world, 'a');
    const back = restart(world, 'c');
    await world.run(5000);
    expect([reached(back), keyOf(back).equals(keyOf(b))]).toEqual([expected, expected === 'abc']);
  });

  test('a broker that joined another island meanwhile stays', async () => {
    const world = new World();
    const { a } = await world.form('ab');
    split(world, 'a', 'bn');
    const newcomer = world.start('n', { join: ['b:7400'] });
    await world.run(3000);
    a.topology.keys.rotate([]);
    world.network.healAll();
    await world.run(10_000);
    expect([newcomer.topology.neighbours(), keysOf(a, newcomer).size]).toEqual([['a', 'b'], 1]);
  });
});

describe('shutting out', () => {
  test('the stolen broker never gets the key, under its identity or a new one, and is forgotten', async () => {
    const world = new World();
    const { a, b, c, t } = await world.form('abct');
    a.topology.keys.rotate([]);
    await world.run(100);
    a.topology.keys.rotate(['t']);
    await world.run(10_000);
    const disguised = world.start('u', { key: t.topology.keys.ring, join: everyAddress('abc') });
    t.topology.keys.rotate(['a']);
    await world.run(10_000);
    for (const broker of [a, b, c])
      expect([reached(broker), broker.topology.isForgotten('t')]).toEqual(['abc', true]);
    expect([keysOf(a, b, c).size, knows(t, keyOf(a)), knows(disguised, keyOf(a))]).toEqual([1, false, false]);
  });

  test.each([
    ['does nothing more', () => {}],
    ['rotates the key', (keys) => [1, 2, 3].forEach(() => keys.rotate([]))],
    ['shuts somebody out itself', (keys) => [1, 2, 3].forEach(() => keys.rotate(['nobody']))],
  ])('a broker that was away drops a thief who linked to it meanwhile and %s', async (_name, act) => {
    const world = new World();
    const { a, b, s, t } = await world.form('abst');
    split(world, 'ab', 'stu');
    await world.run(2000);
    a.topology.keys.rotate(['t']);
    const disguised = world.start('u', { join: everyAddress('abs') });
    await world.run(2000);
    expect(reached(s)).toBe('stu');
    act(disguised.topology.keys);
    await world.run(1000);
    world.network.healAll();
    await world.run(10_000);
    // The thief's new identity is in the list of members now, which must not get it a key.
    b.topology.keys.rotate([]);
    await world.run(10_000);
    expect([reached(a), reached(s), keysOf(a, b, s).size]).toEqual(['abs', 'abs', 1]);
    expect([knows(t, keyOf(a)), knows(disguised, keyOf(a))]).toEqual([false, false]);
  });
});

describe('inviting', () => {
  const invite = ({ topology }) => topology.keys.invite(60_000, (id) => Buffer.from(`hello ${id}`));
  const redeem = (world, id, inviter, secret) =>
    visit(world, id, `${inviter}:7400`, (at) => requestJoin(at, secret));

  test('an invitation admits one identity, at the broker that made it', async () => {
    const world = new World();
    const { a } = await world.form('ab');
    const secret = invite(a);
    const admission = { key: KEY, terms: Buffer.from('hello n') };
    expect(await redeem(world, 'n', 'b', secret)).toBe('unknown');
    expect(await redeem(world, 'n', 'a', Buffer.alloc(16))).toBe('unknown');
    expect(await redeem(world, 'n', 'a', secret)).toEqual(admission);
    expect(await redeem(world, 'm', 'a', secret)).toBe('used');
    expect(await redeem(world, 'n', 'a', secret)).toEqual(admission);
    expect([world.events(), a.complaints]).toEqual([[], []]);
  });

  test.each([
    ['its time', 'expired', (world) => world.run(60_000)],
    ['a restart', 'unknown', (world) => [world.brokers.a.process.kill(), restart(world, 'a')]],
    ['a shut-out', 'unknown', (world) => [world.brokers.b.topology.keys.rotate(['c'])]],
  ])('it ends with %s', async (_name, reason, act) => {
    const world = new World();
    const secret = invite((await world.form('abc')).a);
    await act(world);
    await world.run(100);
    expect(await redeem(world, 'n', 'a', secret)).toBe(reason);
  });

  test('a newcomer gets in though the key was rotated before its first start', async () => {
    const world = new World();
    const { a, b } = await world.form('ab');
    const { key } = await redeem(world, 'n', 'a', invite(a));
    b.topology.keys.rotate([]);
    await world.run(100);
    const newcomer = world.start('n', { key, join: ['b:7400'] });
    await world.run(2000);
    expect([reached(newcomer), keysOf(b, newcomer).size]).toEqual(['abn', 1]);
  });

  test("a key from somebody who doesn't know the invitation is not taken", async () => {
    const world = new World();
    const transport = world.network.transport(new SimProcess(world.scheduler), 'x', ['x:7400']);
    transport.accepted.on((connection) => {
      const answer = (bytes) => {
        const out = new Writer();
        const echo = { type: 'admit', mac: bytes.subarray(-32), key: KEY, terms: Buffer.alloc(0) };
        writeFrame(out, schema.encode(linkFrame, echo));
        connection.send(out.take());
      };
      connection.attach({ onData: answer, onClose() {}, onDrain() {} });
    });
    expect(await redeem(world, 'n', 'x', Buffer.alloc(16, 1))).toBe('impostor');
  });
});

describe('versions', () => {
  const speaking = (oldestVersion, newestVersion) => ({ versions: { oldestVersion, newestVersion } });

  test('brokers upgraded one at a time stay federated, and each link speaks the newest that both know', async () => {
    const world = new World();
    await world.form('abc');
    const agreed = [];
    for (const versions of [speaking(1, 1), speaking(1, 2), speaking(2, 3)]) {
      for (const id of 'abc') {
        world.brokers[id].process.kill();
        world.start(id, versions);
        await world.run(1000);
        const versionOf = (from, to) => world.brokers[from].topology.versionWith(to);
        expect([versionOf('b', 'a'), versionOf('c', 'b')]).toEqual([
          versionOf('a', 'b'),
          versionOf('b', 'c'),
        ]);
        agreed.push(`${versionOf('a', 'b')}${versionOf('b', 'c')}`);
      }
    }
    expect(agreed).toEqual(['12', '11', '11', '11', '21', '22', '22', '32', '33']);
  });

  test('without one in common both say so, and so does an examination', async () => {
    const world = new World();
    const brokers = [world.start('a', speaking(3, 4)), world.start('b', { join: ['a:7400'] })];
    await world.run(5000);
    for (const { complaints } of brokers) expect(complaints).toEqual([expect.stringContaining('Upgrade')]);
    expect(await visit(world, 'v', 'a:7400', (at) => examine(at, newKeyring(KEY)))).toMatchObject({
      outcome: 'version',
      theirs: { oldestVersion: 3, newestVersion: 4 },
    });
  });
});

test("an examination under a running broker's identity disturbs nobody", async () => {
  const world = new World();
  const { a, b } = await world.form('ab');
  const found = await visit(world, 'b', 'a:7400', (at) => examine(at, b.topology.keys.ring));
  expect(found).toEqual({ peer: 'a', outcome: 'linkable', version: 2 });
  expect([world.events(), a.complaints, b.complaints]).toEqual([[], [], []]);
});
