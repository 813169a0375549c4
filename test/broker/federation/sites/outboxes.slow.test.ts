/** Store and forward between sites, in the simulator. */
import { describe, expect, test } from 'vitest';
import { publish } from '../../../../bench/sim/client.ts';
import { QUEUES } from '../../../bench/sim/stage.ts';
import { LTE, namesOf, queueWith, SATELLITE, sitesOf } from './support.ts';

const { jobs } = QUEUES;

async function twoSites(queue = queueWith({}), link = LTE) {
  const s = await sitesOf({ centre: 2, field: 2 }, link);
  const [centre, field] = [s.at('centre'), s.at('field')];
  await s.announce(centre[0], queue);
  return { s, centre, field };
}

/** Cuts the field off, and waits until both sides have noticed. */
async function cutOff(s, field) {
  const heal = s.faults.split(field);
  await s.until('the cut is noticed', () => !field[0].run.topology.reachable(s.brokers[0].id), 120_000);
  return heal;
}

describe('a publish for a far queue', () => {
  test('is confirmed sooner than the link could answer, and arrives once, in order', async () => {
    const { s, centre, field } = await twoSites(jobs, SATELLITE);
    const got = await s.collect(centre[1], jobs.name);
    const sent = field.map((broker) => s.send(broker, jobs, 50, true, 200));
    await s.wait(250);
    expect(sent.flat().filter(({ confirmed }) => !confirmed)).toEqual([]);
    await s.until('all have come', () => got.length >= 100);
    await s.settle();
    for (const own of sent.map(namesOf))
      expect(namesOf(got).filter((name) => own.includes(name))).toEqual(own);
    expect(got.filter(({ redelivered }) => redelivered)).toEqual([]);
  });

  test('is confirmed during a cut without moving the queue, whose site reads it all in the next cut', async () => {
    const { s, centre, field } = await twoSites();
    await s.confirmed(centre[0], jobs, 40);
    const heal = await cutOff(s, field);
    await s.confirmed(field[0], jobs, 1);
    await s.wait(60_000);
    expect(s.sitesHolding(field[0], jobs.name)).toEqual(['centre', 'centre']);
    heal();
    await s.until('it has crossed', () => s.waitingAt('field') === 0, 120_000);
    await s.wait(5000);
    await cutOff(s, field);
    const got = await s.collect(centre[1], jobs.name);
    await s.until('the centre has read them', () => got.length === 41);
  });

  test.each([0, 1])(
    'outlives the loss of broker %i of its site in a cut, and a link that flaps',
    async (index) => {
      const { s, centre, field } = await twoSites();
      const got = await s.collect(centre[0], jobs.name);
      const heal = await cutOff(s, field);
      const sent = [await s.confirmed(field[0], jobs, 500), await s.confirmed(field[1], jobs, 500)];
      s.faults.crash(field[index]);
      sent[1 - index].push(...(await s.confirmed(field[1 - index], jobs, 500)));
      heal();
      for (let flaps = 0; flaps < 4; flaps++) {
        await s.wait(8000);
        const join = s.faults.split(field);
        await s.wait(12_000);
        join();
      }
      await s.until('all have come', () => sent.flat().every(({ acked }) => acked), 180_000);
      for (const own of sent.map(namesOf))
        expect(namesOf(got).filter((name) => own.includes(name))).toEqual(own);
    },
  );

  test('waits for a far copy at a site of one broker, but not while the link is down', async () => {
    const s = await sitesOf({ centre: 2, field: 1 }, SATELLITE);
    const field = s.at('field');
    await s.announce(s.brokers[0], jobs);
    const [first] = await s.confirmed(field[0], jobs, 1);
    expect(first.disks).toBe(2);
    const heal = await cutOff(s, field);
    const [second] = await s.confirmed(field[0], jobs, 1);
    expect(second.disks).toBe(1);
    heal();
    await s.wait(60_000);
    await s.settle();
  });

  test('goes to the home if only that can say whether there is room', async () => {
    const full = queueWith({ 'x-max-length': 2, 'x-overflow': 'reject-publish' });
    const { s, field } = await twoSites(full);
    await s.confirmed(field[0], full, 2);
    const { message } = s.audit.publish(field[0].run!, full, true);
    const stored = new Promise((settled) => s.proxy(field[0], full.name).publish(message, { settled }));
    expect(await s.finish(stored)).toBe(false);
  });
});

describe('a backlog that waits to cross', () => {
  test.each([
    ['x-message-ttl', 30_000, 5],
    ['x-max-length', 20, 20],
  ])('obeys %s where it lies', async (argument, value, left) => {
    const queue = queueWith({ [argument]: value });
    const { s, centre, field } = await twoSites(queue);
    const got = await s.collect(centre[0], queue.name);
    const heal = await cutOff(s, field);
    s.audit.clear(queue);
    const sent = await s.confirmed(field[0], queue, 200);
    await s.wait(31_000);
    sent.push(...(await s.confirmed(field[0], queue, 5)));
    expect(s.waitingAt('field')).toBe(left);
    heal();
    field[0].run!.topology.link(centre[0].id);
    await s.until('the rest has come', () => got.length === left, 25_000);
    expect(namesOf(got)).toEqual(namesOf(sent.slice(-left)));
  });

  test('counts in the status of its queue, and is purged with it', async () => {
    const { s, centre, field } = await twoSites(jobs, SATELLITE);
    const proxy = s.proxy(field[0], jobs.name);
    await s.confirmed(field[0], jobs, 3);
    await s.until('they have crossed', () => s.waitingAt('field') === 0);
    await s.wait(3000);
    await s.finish(proxy.status());
    await s.wait(3000);
    const heal = await cutOff(s, field);
    await s.confirmed(field[0], jobs, 4);
    expect((await s.finish(proxy.status())).ready).toBe(7);
    expect(s.sitesHolding(field[0], jobs.name)).toEqual(['centre', 'centre']);
    heal();
    await s.world.form();
    const cleared = s.audit.clear(jobs);
    s.send(field[0], jobs, 100, true, 2000);
    await s.finish(proxy.purge());
    cleared();
    await s.wait(30_000);
    expect((await s.finish(s.proxy(centre[0], jobs.name).status())).ready).toBe(0);
  });

  test('is seen by a get that follows the publish', async () => {
    const { s, field } = await twoSites();
    const [{ name }] = s.send(field[0], jobs, 1);
    const answer = await s.finish(s.proxy(field[0], jobs.name).get());
    expect(s.audit.deliver(answer!.delivery).name).toBe(name);
  });

  test('keeps an empty queue from being deleted as empty', async () => {
    const { s, field } = await twoSites();
    await cutOff(s, field);
    await s.confirmed(field[0], jobs, 1);
    const deleted = s.proxy(field[1], jobs.name).delete({ ifEmpty: true, ifUnused: false });
    await expect(s.finish(deleted)).rejects.toMatchObject({ reason: 'not-empty' });
  });

  test('is salvaged if its queue was deleted beyond the cut', async () => {
    const { s, centre, field } = await twoSites();
    const heal = await cutOff(s, field);
    const sent = await s.confirmed(field[0], jobs, 10);
    await s.finish(s.proxy(centre[0], jobs.name).delete({ ifEmpty: false, ifUnused: false }));
    heal();
    await s.until('they are found', () => s.record(centre[0], 'oigy.lost-found') !== undefined, 180_000);
    const got = await s.collect(centre[0], 'oigy.lost-found');
    await s.until('all have come', () => new Set(namesOf(got)).size === sent.length);
  });

  test('makes its publishers wait when it is full, and leaves the disk to the queues of the site', async () => {
    const local = { ...jobs, name: 'local' };
    const s = await sitesOf({ centre: 1, field: 1 }, LTE, true, { diskRoomBytes: 40_000_000 });
    const [centre, field] = s.brokers;
    await s.announce(centre, jobs);
    await s.announce(field, local);
    await cutOff(s, [field]);
    let last = publish(s.audit, field.run!, jobs);
    for (let sent = 0; sent < 100; sent++) {
      await s.wait(1500);
      if (!last.confirmed) break;
      last = publish(s.audit, field.run!, jobs, true, 500_000);
    }
    expect(last.confirmed).toBe(false);
    expect(field.run!.alarm.isOn).toBe(false);
    await s.confirmed(field, local, 10);
  });
});

test('a subscriber beyond a thin link slows no publisher, also without subnets', async () => {
  for (const hasSubnets of [true, false]) {
    const s = await sitesOf({ centre: 1, field: 1 }, SATELLITE, hasSubnets);
    const [centre, field] = s.brokers;
    const queue = { ...QUEUES.fleeting, exclusive: true } as const;
    await s.announce(field, queue);
    await s.collect(field, queue.name);
    const sent = s.send(centre, queue, 2000, false, 2000);
    await s.wait(2000);
    expect(sent.filter(({ confirmed }) => !confirmed)).toEqual([]);
  }
});

test('without subnets, two places that start to publish at the same moment keep their order', async () => {
  const s = await sitesOf({ centre: 2, east: 2, west: 2 }, SATELLITE, false);
  await s.announce(s.at('centre')[0], jobs);
  const got = await s.collect(s.at('centre')[0], jobs.name);
  const publishers = [...s.at('east'), ...s.at('west')];
  const sent = publishers.map(() => [] as string[]);
  for (let round = 0; round < 30; round++) {
    publishers.forEach((broker, index) => sent[index].push(s.send(broker, jobs, 1, true, 20)[0].name));
    await s.wait(100);
  }
  await s.until('all have come', () => got.length >= 120);
  for (const own of sent) expect(namesOf(got).filter((name) => own.includes(name))).toEqual(own);
  expect(got.filter(({ redelivered }) => redelivered)).toEqual([]);
});
