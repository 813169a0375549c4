import { describe, expect, test } from 'vitest';
import type { LinkQuality } from '../../../../../bench/sim/network.ts';
import { IdSet } from '../../../../../broker/model/index.ts';
import { seededRandom } from '../../../../../runtime/index.ts';
import { carry, type End, LAN, messageOf, RADIO, reading, sites, TWO_SITES } from './rig.ts';

type Rig = Awaited<ReturnType<typeof sites>>;
const random = seededRandom(7);
const noise = (count: number, bytes: number) =>
  Array.from({ length: count }, () => messageOf(random.bytes(bytes)));
const isSame = (end: End, messages: ReturnType<typeof noise>) =>
  end.messages.length === messages.length &&
  end.messages.every(({ body }, i) => body.equals(messages[i]!.body));

/** How long a small message takes from one end to the other. */
async function crossingMs(rig: Rig, from: End, to: End) {
  const [startMs, count] = [rig.nowMs(), to.ops.length];
  from.flow.send(carry(count, messageOf(random.bytes(100))));
  await rig.world.until(() => to.ops.length > count, 60_000);
  return rig.nowMs() - startMs;
}

describe('a relayed flow', () => {
  test.each(['ad', 'bc', 'ac', 'bd'])(
    'carries ops of any size both ways, in order, then closes: %s',
    async (pair) => {
      const rig = await sites(TWO_SITES);
      const [near, far] = await rig.connect(pair[0]!, pair[1]!);
      const messages = [0, 1, 7, 8, 65, 1280, 1281, 40_000, 3, 5000].map((bytes) =>
        messageOf(random.bytes(bytes)),
      );
      const body = random.bytes(20_000);
      far.pump(messages);
      messages.forEach((message, index) => near.flow.send(carry(index, message)));
      await rig.world.until(() => near.messages.length === messages.length, 60_000);
      near.flow.send({ type: 'barrier', body });
      near.flow.close();
      await rig.world.until(() => far.closes === 1, 60_000);
      expect([isSame(near, messages), isSame(far, messages)]).toEqual([true, true]);
      expect(far.messages[4]).toEqual(messages[4]);
      expect(far.ops.at(-1)).toEqual({ type: 'barrier', body });
      expect([near.closes, rig.complaints()]).toEqual([0, []]);
    },
  );

  test('closes at both ends when the link does', async () => {
    const rig = await sites(TWO_SITES);
    const [near, far] = await rig.connect('a', 'd');
    rig.world.brokers.c.process.kill();
    await rig.world.run(120_000);
    expect([near.closes, far.closes]).toEqual([1, 1]);
  });

  test('is not used inside a site', async () => {
    const rig = await sites(TWO_SITES);
    const [near, far] = await rig.connect('a', 'b');
    const before = rig.bytes('ab');
    near.flow.send(carry(0, messageOf(Buffer.alloc(100_000))));
    await rig.world.until(() => far.messages.length === 1, 50);
    expect(rig.bytes('ab') - before).toBeGreaterThan(100_000);
  });

  test('moves to a free link that turns up beside a metered one', async () => {
    const links = { ...TWO_SITES.links, ad: RADIO };
    const rig = await sites({ ...TWO_SITES, links, cut: ['ad'], options: { b: { metered: true } } });
    const [near] = await rig.connect('b', 'c');
    rig.world.network.heal('a', 'd');
    rig.world.brokers.a.topology.link('d');
    await rig.world.until(() => near.flow.isMisplaced, 120_000);
    await rig.world.until(() => near.closes === 1, 10_000);
    const [again, far] = await rig.connect('b', 'c');
    const before = rig.bytes('bc');
    again.pump(noise(50, 1000));
    await rig.world.until(() => far.messages.length === 50, 60_000);
    expect(rig.bytes('bc') - before).toBeLessThan(5000);
  });

  test.each(['b', 'c', 'd'])('is not used when %s speaks version 1', async (old) => {
    const versions = { oldestVersion: 1, newestVersion: 1 };
    const rig = await sites({ ...TWO_SITES, options: { [old]: { versions } } });
    const [near, far] = await rig.connect('a', 'd');
    const before = rig.bytes('bc');
    near.flow.send(carry(0, messageOf(Buffer.alloc(20_000))));
    await rig.world.until(() => far.messages.length === 1, 60_000);
    expect(rig.bytes('bc') - before).toBeGreaterThan(20_000);
  });

  test('takes over from a lane whose link turns out thin, and gives way when it no longer is', async () => {
    const links: Record<string, LinkQuality> = { ab: LAN };
    const rig = await sites({ sites: ['ab'], links });
    const [onLane] = await rig.connect('a', 'b');
    links.ab = { ...LAN, bytesPerSecond: 8000 };
    onLane.pump(noise(2000, 1000));
    await rig.world.until(() => onLane.closes === 1, 60_000);
    await rig.world.until(() => rig.world.whole(), 60_000);
    const [relayed, far] = await rig.connect('a', 'b');
    relayed.flow.send(carry(0, messageOf(Buffer.alloc(1_000_000))));
    await rig.world.until(() => far.messages.length === 1, 60_000);
    links.ab = LAN;
    const rest = noise(100, 1000);
    for (let second = 0; second < 600 && relayed.closes === 0; second++) {
      relayed.pump(rest);
      await rig.world.run(1000);
    }
    expect([relayed.flow.isMisplaced, relayed.closes]).toEqual([true, 1]);
  });

  test('is closed, alone, when its sender ignores congestion without end', async () => {
    const rig = await sites(TWO_SITES);
    const [[flood, sink], [near, far]] = [await rig.connect('a', 'd'), await rig.connect('a', 'd')];
    const message = messageOf(Buffer.alloc(1024 * 1024));
    for (let index = 0; index < 140; index++) flood.flow.send(carry(index, message));
    expect(flood.closes).toBe(0);
    await rig.world.until(() => sink.closes === 1, 60_000);
    expect(flood.closes).toBe(1);
    expect(await crossingMs(rig, near, far)).toBeLessThan(1000);
  });

  test('keeps messages back while the budget is spent, and lets other ops through', async () => {
    const rig = await sites(TWO_SITES);
    const [[near, far], [asker, answerer]] = [await rig.connect('a', 'd'), await rig.connect('a', 'd')];
    rig.world.brokers.c.topology.setSpent(['ab']);
    await rig.world.run(5000);
    expect([near.flow.congested, far.flow.congested]).toEqual([true, true]);
    near.flow.send(carry(0, messageOf(random.bytes(10))));
    far.pump(noise(3, 10));
    asker.flow.send({ type: 'more' });
    await rig.world.run(60_000);
    expect([far.messages.length, near.messages.length, answerer.ops.length]).toEqual([0, 0, 2]);
    rig.world.brokers.c.topology.setSpent([]);
    await rig.world.run(10_000);
    expect([far.messages.length, near.messages.length]).toEqual([1, 3]);
  });
});

describe('fairness', () => {
  test.each([true, false])(
    'a backlog fills the link and delays no other flow (sender waits: %s)',
    async (waits) => {
      const rig = await sites(TWO_SITES);
      const [[bulk, sink], [near, far]] = [await rig.connect('a', 'd'), await rig.connect('a', 'd')];
      const backlog = noise(3000, 1000);
      const startMs = rig.nowMs();
      if (waits) bulk.pump(backlog);
      else backlog.forEach((message, index) => bulk.flow.send(carry(index, message)));
      for (let round = 0; round < 10; round++) {
        await rig.world.run(3000);
        expect((await crossingMs(rig, near, far)) + (await crossingMs(rig, far, near))).toBeLessThan(2000);
      }
      expect((1e6 * sink.messages.length) / (rig.nowMs() - startMs)).toBeGreaterThan(
        0.7 * RADIO.bytesPerSecond,
      );
    },
  );

  test('a large message delays no other flow', async () => {
    const rig = await sites(TWO_SITES);
    const [[bulk], [near, far]] = [await rig.connect('a', 'd'), await rig.connect('a', 'd')];
    bulk.pump(noise(3, 2_000_000));
    await rig.world.run(10_000);
    expect(await crossingMs(rig, near, far)).toBeLessThan(1500);
  });

  test('a sender is held to what the link carries, and two share it equally', async () => {
    const rig = await sites(TWO_SITES);
    const [[one, oneSink], [two, twoSink]] = [await rig.connect('a', 'd'), await rig.connect('b', 'c')];
    const sent = one.pump(noise(3000, 300));
    two.pump(noise(300, 3000));
    await rig.world.run(60_000);
    expect((sent() - oneSink.messages.length) * 300).toBeLessThan(5 * RADIO.bytesPerSecond);
    expect(oneSink.messages.length / twoSink.messages.length / 10).toBeCloseTo(1, 0.3);
  });

  test('a slow site behind a fast link slows only its own flows', async () => {
    const links = { ab: { delayMs: 20, bytesPerSecond: 1e6 }, bc: RADIO, bd: LAN };
    const rig = await sites({ sites: ['a', 'bd', 'c'], links });
    const [[slow, slowSink], [fast, fastSink]] = [await rig.connect('a', 'c'), await rig.connect('a', 'd')];
    const sent = slow.pump(noise(5000, 1000));
    fast.pump(noise(5000, 1000));
    await rig.world.until(() => fastSink.messages.length === 5000, 12_000);
    await rig.world.run(10_000);
    expect(slowSink.messages.length).toBeGreaterThan(50);
    expect(sent() - slowSink.messages.length).toBeLessThan(50);
  });
});

describe('bytes', () => {
  test('a reading costs under 200 B at ten a second, acknowledged, and waits half a second at most', async () => {
    const rig = await sites(TWO_SITES);
    const [near, far] = await rig.connect('a', 'd');
    let longestMs = 0;
    const startMs = rig.nowMs();
    far.heard = (op) => {
      if (op.type !== 'carry') return;
      longestMs = Math.max(longestMs, rig.nowMs() - startMs - 100 * op.counter);
      far.flow.send({ type: 'settleStored', ids: IdSet.of(op.source, op.counter) });
    };
    const before = rig.bytes('bc');
    for (let index = 0; index < 300; index++) {
      near.flow.send(carry(index, reading(random, index)));
      await rig.world.run(100);
    }
    await rig.world.until(() => near.ops.length === 300, 5000);
    expect((rig.bytes('bc') - before) / 300).toBeLessThan(160);
    expect(longestMs).toBeLessThan(RADIO.delayMs + 500 + 150);
  });

  test('three flows that are out of step still share packets', async () => {
    const rig = await sites(TWO_SITES);
    const flows = [await rig.connect('a', 'd'), await rig.connect('b', 'd'), await rig.connect('a', 'c')];
    const before = rig.bytes('bc');
    for (let index = 0; index < 300; index++) {
      const message = reading(random, index);
      // The flows start at different times.
      for (const [near] of flows.slice(0, 1 + index / 7)) {
        near.flow.send(carry(index, message));
        await rig.world.run(3);
      }
      await rig.world.run(91);
    }
    expect((rig.bytes('bc') - before) / 300).toBeLessThan(160);
  });

  test('a closed loop is hardly held', async () => {
    const rig = await sites({ ...TWO_SITES, links: { ...TWO_SITES.links, bc: { delayMs: 20 } } });
    const [near, far] = await rig.connect('a', 'd');
    const startMs = rig.nowMs();
    for (let round = 0; round < 200; round++) {
      await crossingMs(rig, near, far);
      await crossingMs(rig, far, near);
    }
    expect((rig.nowMs() - startMs) / 200).toBeLessThan(1.15 * 42);
  });

  test.each([1000, 100_000])('a body of %i B crosses once for many queues and brokers', async (bytes) => {
    const rig = await sites(TWO_SITES);
    const flows = [];
    for (const pair of ['ac', 'ad', 'ad', 'bc', 'bd']) flows.push(await rig.connect(pair[0]!, pair[1]!));
    const messages = noise(300_000 / bytes, bytes);
    const before = rig.bytes('bc');
    for (const [near] of flows) near.pump(messages);
    await rig.world.until(() => flows.every(([, far]) => far.messages.length === messages.length), 200_000);
    expect(flows.every(([, far]) => isSame(far, messages))).toBe(true);
    expect(rig.bytes('bc') - before).toBeLessThan(1.5 * 300_000);
  });

  test("what one vhost has sent makes no other's message smaller", async () => {
    const rig = await sites(TWO_SITES);
    const secret = random.bytes(1000);
    const costIn = async (vhost: string, body: Buffer) => {
      const [near, far] = await rig.connect('a', 'd', { vhost });
      await rig.world.run(3000);
      const before = rig.bytes('bc');
      near.flow.send(carry(0, messageOf(body)));
      await rig.world.until(() => far.messages.length === 1, 5000);
      return rig.bytes('bc') - before;
    };
    await costIn('one', secret);
    expect(await costIn('one', secret.subarray(1))).toBeLessThan(600);
    expect(await costIn('two', secret.subarray(1))).toBeGreaterThan(1000);
    expect(await costIn('three', secret)).toBeGreaterThan(1000);
  });

  test('more vhosts than there are contexts, and long pauses, damage nothing', async () => {
    const rig = await sites(TWO_SITES);
    const flows = [];
    for (let index = 0; index < 40; index++) flows.push(await rig.connect('b', 'c', { vhost: `v${index}` }));
    const messages = [reading(random, 0), messageOf(Buffer.alloc(50_000, 'abc'))];
    for (const pauseMs of [30_000, 720_000, 30_000]) {
      for (const [near] of flows) near.pump(messages);
      await rig.world.run(pauseMs);
    }
    expect(flows.filter(([, far]) => !isSame(far, [...messages, ...messages, ...messages]))).toEqual([]);
  });
});

test('a message that outlasts every link arrives, and little of it crosses twice', async () => {
  const rig = await sites(TWO_SITES);
  const { world, brokers } = rig;
  const messages = noise(1, 400_000);
  const arrived = () => brokers.d!.accepted.find((end) => end.messages.length > 0);
  const before = rig.bytes('bc');
  let links = 0;
  while (arrived() === undefined && links++ < 10) {
    await world.until(() => world.whole(), 300_000);
    rig.open('a', 'd').pump(messages);
    await world.run(15_000);
    world.network.cut('b', 'c');
    await world.until(() => !world.brokers.a.topology.reachable('d'), 300_000);
    await world.run(120_000);
    world.network.heal('b', 'c');
  }
  expect(links).toBeGreaterThan(3);
  expect(isSame(arrived()!, messages)).toBe(true);
  expect(rig.bytes('bc') - before).toBeLessThan(1.6 * 400_000);
});
