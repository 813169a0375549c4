import { describe, expect, test } from 'vitest';
import { World } from '../harness.ts';

async function bytesToB(world, durationMs) {
  const before = world.network.traffic('b').receivedBytes;
  await world.run(durationMs);
  return world.network.traffic('b').receivedBytes - before;
}

describe('finding failures', () => {
  test('a kill is reported as soon as the closes have crossed, after the lanes have closed', async () => {
    const world = new World();
    const { a, b, c } = await world.form('abc');
    const end = a.open('c');
    await world.run(10);
    let closesAtLoss;
    a.topology.lost.on(() => (closesAtLoss = end.closes));
    c.process.kill();
    await world.run(3);
    for (const { events } of [a, b]) expect(events.toSorted()).toEqual(['closed c', 'lost c']);
    expect(closesAtLoss).toBe(1);
    expect(a.topology.members().map(({ id }) => id)).toEqual(['a', 'b', 'c']);
    expect(a.topology.distance('c')).toBeUndefined();
  });

  test.each([0, 50, 100, 150])(
    'a freeze %i ms into a ping interval is found within 500 ms',
    async (phaseMs) => {
      const world = new World();
      const { a, b, c } = await world.form('abc');
      await world.run(phaseMs);
      c.process.freeze();
      await world.run(500);
      for (const { events } of [a, b]) expect(events.toSorted()).toEqual(['lost c', 'silent c']);
    },
  );

  test('a broker that thaws accuses nobody, is unsteady until relinked, and finds its lanes closed', async () => {
    const world = new World();
    const { a, c } = await world.form('abc');
    const end = a.open('c');
    await world.run(10);
    c.process.freeze();
    await world.run(5000);
    const steadyAtLoss = [];
    c.topology.lost.on(() => steadyAtLoss.push(c.topology.steady));
    c.process.thaw();
    expect(c.topology.steady).toBe(false);
    await world.until(() => world.whole() && c.topology.steady, 1000);
    await world.run(500);
    expect(steadyAtLoss).not.toContain(true);
    expect(c.events.filter((event) => /closed|silent/.test(event))).toEqual([]);
    expect([end.closes, c.accepted[0].closes]).toEqual([1, 1]);
  });

  test('a leap of the clock, or a stall of all brokers at once, costs no link', async () => {
    const world = new World();
    const { a } = await world.form('abc');
    a.process.jump(3_600_000);
    await world.run(2000);
    for (const { process } of world.live()) process.freeze();
    await world.run(3000);
    for (const { process } of world.live()) process.thaw();
    await world.run(2000);
    expect(world.events()).toEqual([]);
    expect(a.topology.steady).toBe(true);
    expect(a.topology.distance('b').ms).toBeLessThan(2);
  });

  test.each(['cut', 'cutOneWay'])(
    '%s: one link is rerouted with nobody lost and no lane closed',
    async (fault) => {
      const world = new World();
      const { a, b } = await world.form('abc');
      const end = a.open('b');
      world.network[fault]('a', 'b');
      end.lane.send(Buffer.from('across the cut'));
      const probe = a.topology.probe('b');
      await world.until(() => b.accepted[0]?.frames.length === 1, 550);
      expect((await world.scheduler.finish(probe)).hops).toBe(2);
      await world.run(15_000);
      expect(a.topology.neighbours()).toEqual(['c']);
      world.network.heal('a', 'b');
      await world.until(() => a.topology.distance('b').hops === 1, 1000);
      expect(world.events().filter((event) => /lost|found/.test(event))).toEqual([]);
      expect([end.closes, b.accepted[0].closes]).toEqual([0, 0]);
    },
  );

  test('a broker that can hear but not be heard is lost on both sides', async () => {
    const world = new World();
    const { a, b } = await world.form('ab');
    world.network.cutOneWay('a', 'b');
    await world.run(500);
    expect([a.topology.reachable('b'), b.topology.reachable('a')]).toEqual([false, false]);
  });

  test.each([700, 15_000, 120_000])(
    'an island of %i ms is back within a second of healing',
    async (cutMs) => {
      const world = new World();
      const { c } = await world.form('abc');
      world.network.isolate('c');
      await world.run(cutMs);
      expect([c.topology.distanceVector().size, c.topology.steady]).toEqual([1, true]);
      world.network.healAll();
      await world.until(() => world.whole(), 1000);
    },
  );
});

describe('idle brokers', () => {
  async function idle() {
    const world = new World();
    const brokers = await world.form('abc');
    await world.run(15_000);
    return { world, ...brokers };
  }

  test.each([0, 200, 400, 590])('a freeze after %i ms is found within 900 ms', async (phaseMs) => {
    const { world, a, b, c } = await idle();
    await world.run(phaseMs);
    expect(world.events()).toEqual([]);
    c.process.freeze();
    await world.run(900);
    for (const { events } of [a, b]) expect(events.toSorted()).toEqual(['lost c', 'silent c']);
  });

  test('ping a third as often, until one frame comes', async () => {
    const { world, a, b } = await idle();
    const idleBytes = await bytesToB(world, 6000);
    a.open('c').lane.send(Buffer.from('one'));
    await world.run(500);
    expect(await bytesToB(world, 6000)).toBeGreaterThan(2.5 * idleBytes);
    a.process.freeze();
    await world.run(500);
    expect(b.events).toContain('lost a');
  });

  test('one that stalls is soon steady again', async () => {
    const { world, c } = await idle();
    c.process.jump(1000);
    await world.run(200);
    expect(c.topology.steady).toBe(false);
    await world.run(500);
    expect([c.topology.steady, world.events()]).toEqual([true, []]);
  });
});

describe('heartbeats', () => {
  /** `a` sends `c` 100 small frames a second. `b` has no traffic. */
  async function withTraffic() {
    const world = new World();
    const { a, b, c } = await world.form('abc');
    const end = a.open('c');
    let timer;
    const send = () => {
      end.lane.send(Buffer.alloc(100));
      timer = a.process.after(10, send);
    };
    send();
    await world.run(1000);
    return { world, a, b, c, stop: () => timer.cancel() };
  }

  test.each([0, 30, 110, 180])(
    'a busy broker that freezes at %i ms is lost within 260 ms',
    async (phaseMs) => {
      const { world, a, b, c } = await withTraffic();
      await world.run(phaseMs);
      c.process.freeze();
      await world.run(260);
      for (const { events } of [a, b]) expect(events.toSorted()).toEqual(['lost c', 'silent c']);
    },
  );

  test('a link with a long round trip carries none, since it may be too slow for them', async () => {
    const { world } = await withTraffic();
    const quickBytes = await bytesToB(world, 2000);
    for (const peer of 'ac') world.network.setLink(peer, 'b', { delayMs: 30 });
    await world.run(20_000);
    expect(await bytesToB(world, 2000)).toBeLessThan(quickBytes * 0.75);
    expect(world.events()).toEqual([]);
  });

  test('they end with the traffic, and no link is lost by that', async () => {
    const { world, stop } = await withTraffic();
    const busyBytes = await bytesToB(world, 2000);
    stop();
    await world.run(2000);
    expect(await bytesToB(world, 2000)).toBeLessThan(busyBytes);
    expect(world.events()).toEqual([]);
  });

  test.each([180, 220, 245, 270, 330])(
    'a busy broker that stalls for %i ms accuses nobody',
    async (stallMs) => {
      const { world, c } = await withTraffic();
      c.process.freeze();
      await world.run(stallMs);
      c.process.thaw();
      await world.run(2000);
      expect(c.events.filter((event) => /closed|silent/.test(event))).toEqual([]);
      expect(world.whole()).toBe(true);
    },
  );

  test('a busy broker may stall for longer just after another has failed', async () => {
    const { world, b, c } = await withTraffic();
    b.process.kill();
    await world.run(50);
    c.process.freeze();
    await world.run(380);
    c.process.thaw();
    await world.run(1000);
    expect(world.events().filter((event) => !event.endsWith(' b'))).toEqual([]);
  });

  test("a stall just after a neighbour's death doesn't wait for that neighbour", async () => {
    const { world, a, b, c } = await withTraffic();
    b.process.kill();
    await world.run(5);
    for (const { process } of [a, c]) process.freeze();
    await world.run(600);
    for (const { process } of [a, c]) process.thaw();
    await world.run(500);
    expect([a.topology.steady, c.topology.steady]).toEqual([true, true]);
  });

  test('after a short stall, a busy broker is given more time', async () => {
    const { world, c } = await withTraffic();
    for (const stallMs of [150, 380]) {
      c.process.freeze();
      await world.run(stallMs);
      c.process.thaw();
      await world.run(1000);
    }
    expect(world.events()).toEqual([]);
  });
});

describe('not finding failures that are none', () => {
  test('a peer whose pauses grow gradually is given more time', async () => {
    const world = new World();
    const { b } = await world.form('ab');
    for (let pauseMs = 200; pauseMs < 700; pauseMs += 10) {
      b.process.freeze();
      await world.run(pauseMs);
      b.process.thaw();
      await world.run(world.random.below(300));
    }
    expect(world.events()).toEqual([]);
  });
});
