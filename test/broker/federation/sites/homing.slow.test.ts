/** Queues belong to a site, and mobile brokers carry messages between sites. In the simulator. */
import { describe, expect, test } from 'vitest';
import { QUEUES } from '../../../bench/sim/stage.ts';
import { namesOf, queueWith, SATELLITE, sitesOf } from './support.ts';

const { jobs } = QUEUES;

describe('a queue', () => {
  test('is kept at the site that x-site names, wherever it is declared', async () => {
    const s = await sitesOf({ centre: 2, field: 2 });
    const queue = queueWith({ 'x-site': 'centre' });
    await s.announce(s.at('field')[0], queue);
    await s.confirmed(s.at('field')[0], queue, 10);
    await s.merged();
    expect(s.sitesHolding(s.brokers[0], queue.name)).toEqual(['centre', 'centre']);
  });

  test('gets a stand-in for a consumer that is cut off, which gives way although it has more messages', async () => {
    const s = await sitesOf({ centre: 2, field: 2 });
    const [centre, field] = [s.at('centre'), s.at('field')];
    await s.announce(centre[0], jobs);
    const heal = s.faults.split(field);
    await s.confirmed(field[0], jobs, 1000);
    const got = await s.finish(s.proxy(field[1], jobs.name).get());
    got!.delivery.requeue();
    expect(s.sitesHolding(field[0], jobs.name)[0]).toBe('field');
    heal();
    await s.world.form();
    await s.merged(60_000);
    expect(s.sitesHolding(field[0], jobs.name)).toEqual(['centre', 'centre']);
    expect((await s.finish(s.proxy(centre[0], jobs.name).status())).ready).toBe(1000);
  });

  test('has a far standby only while its near one is down and messages need it', async () => {
    const s = await sitesOf({ centre: 2, field: 2 }, SATELLITE);
    const [home, standby] = s.at('centre');
    await s.announce(home, jobs);
    await s.confirmed(home, jobs, 500, true, 2000);
    const restart = s.faults.crash(standby);
    await s.wait(20_000);
    expect(s.sitesHolding(home, jobs.name)).toEqual(['centre']);
    const before = s.world.bytesBetween('centre', 'field');
    const [message] = await s.confirmed(home, jobs, 1);
    expect(message.disks).toBe(2);
    restart();
    await s.world.form();
    await s.merged(60_000);
    expect(s.sitesHolding(home, jobs.name)).toEqual(['centre', 'centre']);
    // The backlog stayed off the link.
    expect(s.world.bytesBetween('centre', 'field') - before).toBeLessThan(50_000);
  });

  test('is at its own site again after every broker has been drained in turn', async () => {
    const s = await sitesOf({ a: 1, b: 2, c: 1 });
    for (const site of 'abc') {
      await s.announce(s.at(site)[0], { ...jobs, name: site });
      await s.confirmed(s.at(site)[0], { ...jobs, name: site }, 20);
    }
    for (const broker of s.brokers) {
      const restart = s.faults.drain(broker);
      await s.until('it has stopped', () => broker.run === undefined, 60_000);
      restart();
      await s.world.form();
    }
    await s.wait(20_000);
    for (const site of 'abc') expect(s.sitesHolding(s.brokers[0], site)[0]).toBe(site);
    await s.settle();
  });

  test('belongs to the site that an operator moves it to', async () => {
    const s = await sitesOf({ centre: 2, field: 2 });
    const [field] = s.at('field');
    await s.announce(s.brokers[0], jobs);
    await s.confirmed(s.brokers[0], jobs, 10);
    expect(field.run!.federation.inspector.takeOver(s.record(field, jobs.name)!)).toBe(true);
    await s.wait(30_000);
    expect(s.sitesHolding(s.brokers[0], jobs.name)).toEqual(['field', 'field']);
    await s.settle();
  });

  test('costs the link nothing while it is used at its own site', async () => {
    const s = await sitesOf({ centre: 2, field: 2 }, SATELLITE);
    const [one, other] = s.at('field');
    await s.announce(one, jobs);
    await s.collect(other, jobs.name);
    await s.wait(120_000);
    const before = s.world.bytesBetween('centre', 'field');
    for (let tenth = 0; tenth < 600; tenth++) {
      s.send(one, jobs, 1, true, 200);
      await s.wait(100);
    }
    expect((s.world.bytesBetween('centre', 'field') - before) / 600).toBeLessThan(5);
  });
});

describe('a mobile broker between sites that never meet', () => {
  /** The sites have met only the boat, so that it has to carry the catalog too. */
  async function voyages() {
    const s = await sitesOf({ port: 2, island: 2, boat: 1 });
    const [[port], [island], [boat]] = ['port', 'island', 'boat'].map(s.at);
    for (const a of s.at('port')) for (const b of s.at('island')) s.faults.cut([a, b]);
    let leave = s.faults.travel(boat);
    await s.wait(120_000);
    async function visit(dock) {
      leave();
      leave = s.faults.travel(boat, dock);
      await s.wait(90_000);
      leave();
      leave = s.faults.travel(boat);
      await s.wait(120_000);
    }
    return { s, port, island, boat, visit };
  }

  test.each([
    ['at the port', false, {}],
    ['at both, with x-site', true, { 'x-site': 'port' }],
  ])('delivers each message once to a queue that was declared %s', async (_, isAtBoth, table) => {
    const { s, port, island, boat, visit } = await voyages();
    const queue = queueWith(table);
    await s.declare(port, queue);
    const got = await s.collect(port, queue.name);
    if (isAtBoth) await s.declare(island, queue);
    else for (const dock of [port, island]) await visit(dock);
    const sent = await s.confirmed(island, queue, 10);
    for (const dock of [island, port, island, port]) await visit(dock);
    expect(namesOf(got)).toEqual(namesOf(sent));
    expect(s.waitingAt('island')).toBe(0);
    expect(boat.run!.store.heldBytes).toBe(0);
  });

  test('holds no other queue, and its absence costs no majority', async () => {
    const s = await sitesOf({ port: 1, boat: 1 });
    const [port, boat] = s.brokers;
    const queue = queueWith({ 'x-partition-policy': 'pause' });
    await s.announce(port, queue);
    await s.confirmed(port, queue, 5);
    expect(s.sitesHolding(port, queue.name)).toEqual(['port']);
    s.faults.travel(boat);
    await s.wait(120_000);
    const got = await s.collect(port, queue.name);
    await s.until('all have come', () => got.length === 5);
  });
});
