import { describe, expect, test } from 'vitest';
import { MINUTE_MS, RADIO, siteOf, Sites } from '../sites.ts';

const TWO_SITES = ['c1', 'c2', 'f1', 'f2'];
const otherOf = (id) => TWO_SITES.find((other) => other !== id && siteOf(other) === siteOf(id));
const crossing = (entries) => entries.filter((entry) => entry[0] !== entry.split(' ')[1][0]);

async function twoSites(options, isBehindNat = true) {
  const world = new Sites(options);
  if (isBehindNat) for (const id of ['f1', 'f2']) world.network.dialOutOnly(id, [otherOf(id)]);
  return world.found(TWO_SITES);
}

describe.each([
  ['with subnets', true],
  ['with thin links and no subnets', false],
])('%s', (_name, hasSubnets) => {
  test('two sites keep one link, and dial nothing more', async () => {
    const world = await twoSites({ hasSubnets }, false);
    expect(world.linkedSites()).toEqual(['c f']);
    world.dials = [];
    await world.run(5 * MINUTE_MS);
    expect([world.dials, world.events()]).toEqual([[], []]);
  });

  test('sites that join a centre form a star', async () => {
    const world = await new Sites({ hasSubnets }).found([...TWO_SITES, 'g1', 'g2', 'a1', 'a2']);
    expect(world.linkedSites()).toEqual(['a c', 'c f', 'c g']);
    world.handshakes = [];
    await world.run(5 * MINUTE_MS);
    expect([world.handshakes, world.events()]).toEqual([[], []]);
  });

  test("a standby behind NAT takes over within seconds, while the dead gateway's link lingers", async () => {
    const world = await twoSites({ hasSubnets });
    const gateway = world.crossings()[0].split(' ')[1];
    world.powerOff(gateway);
    await world.until(() => !world.brokers[otherOf(gateway)].topology.reachable('c1'), 1000);
    await world.until(() => world.whole(), 20_000);
    await world.run(MINUTE_MS);
    expect(world.crossings()).toEqual([expect.stringContaining(otherOf(gateway))]);
  });

  test.each([
    ['behind NAT', true, 70_000],
    ['open to dials', false, 10_000],
  ])(
    "a field %s gets a link to the standby when the centre's gateway dies",
    async (_how, isBehindNat, limitMs) => {
      const world = await twoSites({ hasSubnets }, isBehindNat);
      const gateway = world.crossings()[0].split(' ')[0];
      world.powerOff(gateway);
      await world.until(() => !world.brokers[otherOf(gateway)].topology.reachable('f1'), 1000);
      await world.until(() => world.reaches(otherOf(gateway), 'f1'), limitMs);
      await world.until(() => world.whole(), 15_000);
      await world.run(MINUTE_MS);
      expect(world.crossings()).toEqual([expect.stringContaining(otherOf(gateway))]);
    },
  );

  test('a cut radio link gets few dials, and one handshake soon after it is back', async () => {
    const world = await twoSites({ hasSubnets, link: RADIO }, false);
    const before = world.crossings();
    world.cutOff('f');
    await world.run(5 * MINUTE_MS);
    world.dials = [];
    world.handshakes = [];
    await world.run(5 * MINUTE_MS);
    expect(crossing(world.dials).length).toBeLessThan(200);
    world.network.healAll();
    await world.until(() => world.whole(), 15_000);
    await world.run(2 * MINUTE_MS);
    expect([crossing(world.handshakes).length, world.crossings()]).toEqual([1, before]);
  });

  test('the brokers of a site find each other when they join only the centre', async () => {
    const world = await new Sites({ hasSubnets }).found(['c1', 'f1']);
    await world.found(['f2'], () => ({ join: ['c1:7400'] }));
    expect(world.brokers.f2.topology.isFar('f1')).toBe(false);
    expect(world.linkedSites()).toEqual(['c f']);
  });
});

test('a link that only the centre still believes in is replaced at once', async () => {
  const world = await new Sites().found(['c1', 'f1']);
  world.cutOff('f');
  void world.brokers.f1.topology.probe('c1');
  await world.until(() => !world.brokers.f1.topology.reachable('c1'), 15_000);
  expect(world.brokers.c1.topology.reachable('f1')).toBe(true);
  world.network.healAll();
  await world.until(() => world.whole(), 10_000);
  expect(await world.scheduler.finish(world.brokers.c1.topology.probe('f1'))).toBeDefined();
});

test('sites find another way to each other without the centre, and give it up when that is back', async () => {
  const world = await new Sites().found(['c1', 'f1', 'g1']);
  world.cutOff('c');
  await world.run(MINUTE_MS);
  await world.until(() => world.reaches('f1', 'g1'), 3 * MINUTE_MS);
  world.network.healAll();
  await world.run(2 * MINUTE_MS);
  expect([world.whole(), world.linkedSites()]).toEqual([true, ['c f', 'c g']]);
});

test('neither a far broker nor a WebSocket address gets a spare link', async () => {
  const world = new Sites();
  const listen = {
    c1: ['c1:7400', 'c1:7401'],
    c2: ['c2:7400', 'wss://c2:443'],
    c3: ['c3:7400', 'wss://c3:443'],
  };
  await world.found(['c2', 'c3'], (id) => ({ listen: listen[id], join: ['c2:7400'] }));
  expect(world.dials.filter((dial) => dial.includes('wss'))).toEqual([]);
  await world.found(['c1', 'f1'], (id) => ({
    listen: listen[id],
    join: id === 'c1' ? ['c2:7400'] : ['c1:7400'],
  }));
  expect(world.handshakes.filter((pair) => pair.includes('f1'))).toHaveLength(1);
});

test('a second link stays for as long as it has reserved shares', async () => {
  const world = await new Sites().found(['c1', 'f2']);
  const { topology } = world.brokers.c1;
  topology.setShares(
    new Map([['f2', [{ tag: 1, hard: true, bytes: 100, periodMs: 1000, deadlineMs: 1000 }]]]),
  );
  world.network.cut('f1', 'f2');
  await world.found(['f1']);
  world.network.healAll();
  await world.run(MINUTE_MS);
  expect(world.crossings()).toEqual(['c1 f1', 'c1 f2']);
  topology.setShares(new Map());
  await world.run(MINUTE_MS);
  expect(world.crossings()).toEqual(['c1 f1']);
});

test('a metered link is used only while no free one works', async () => {
  const world = new Sites();
  await world.found(TWO_SITES, (id) => ({ metered: id === 'f1' }));
  const gateway = () => world.crossings().map((pair) => pair.split(' ')[1]);
  expect(gateway()).toEqual(['f2']);
  for (const id of ['c1', 'c2']) world.network.cut('f2', id);
  await world.run(3 * MINUTE_MS);
  expect([world.whole(), gateway()]).toEqual([true, ['f1']]);
  world.network.healAll();
  await world.run(2 * MINUTE_MS);
  expect([world.whole(), gateway()]).toEqual([true, ['f2']]);
});

test('a broker of version 1 keeps its links to every broker of the other site', async () => {
  const versions = { oldestVersion: 1, newestVersion: 1 };
  const world = new Sites({ link: { delayMs: 20 } });
  await world.found(TWO_SITES, (id) => (id === 'c2' ? { versions } : {}));
  expect(world.brokers.c2.topology.neighbours()).toEqual(['c1', 'f1', 'f2']);
  world.handshakes = [];
  await world.run(MINUTE_MS);
  expect([world.handshakes, world.events()]).toEqual([[], []]);
});

describe('a mobile broker', () => {
  function dock(world, site) {
    world.docks.set('m1', site);
    for (const id of TWO_SITES) world.network[siteOf(id) === site ? 'heal' : 'cut']('m1', id);
  }

  test('links to each site that it comes to within seconds, also to one that it was never told of', async () => {
    const world = await new Sites().found(TWO_SITES);
    dock(world, 'c');
    await world.found(['m1'], () => ({ mobile: true, join: ['c1:7400'] }));
    world.cutOff('f');
    for (const site of ['f', 'c', 'f']) {
      dock(world, undefined);
      await world.run(30 * MINUTE_MS);
      dock(world, site);
      await world.until(() => world.reaches('m1', `${site}2`), 4000);
      await world.run(MINUTE_MS);
      expect(world.linkedSites()).toEqual([`${site} m`]);
    }
  });

  test('does not replace the link between two sites that it reaches at once', async () => {
    const world = await new Sites().found(['c1', 'f1']);
    world.network.setLink('m1', 'c1', { delayMs: 1 });
    world.network.setLink('m1', 'f1', { delayMs: 1 });
    await world.found(['m1'], () => ({ mobile: true, join: ['c1:7400', 'f1:7400'] }));
    expect(world.linkedSites()).toEqual(['c f', 'c m', 'f m']);
    expect(world.brokers.c1.topology.distance('f1').hops).toBe(1);
  });
});
