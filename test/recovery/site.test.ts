import { describe, expect, test } from 'vitest';
import { candidatesFor } from '../../recovery/site.ts';
import { Service } from '../../topology/index.ts';
import { World } from './world.ts';

describe('the candidates for a failed broker', () => {
  const members = [
    { id: 'self', subnet: 'here' },
    { id: 'mate', subnet: 'here' },
    { id: 'failed', subnet: 'here' },
    { id: 'leaving', subnet: 'here', draining: true },
    { id: 'truck', subnet: 'here', mobile: true },
    { id: 'thin', subnet: 'here' },
    { id: 'far', subnet: 'there' },
    { id: 'far-failed', subnet: 'there' },
    { id: 'boat', subnet: 'boat', mobile: true },
  ];
  const member = (id) => members.find((each) => each.id === id);

  test.each([
    ['are the fixed brokers of its site, short of a thin link', 'failed', [], ['self', 'mate']],
    ['are at its own site also when that is far', 'far-failed', [], ['far']],
    ['are any fixed ones when its site has none', 'far-failed', ['far'], ['self', 'mate', 'thin']],
  ])('%s', (_name, failed, down, expected) => {
    const view = {
      self: member('self'),
      members: () => members,
      member,
      isFar: (id) => id === 'thin' || member(id).subnet !== 'here',
      reachable: (id) => !id.endsWith('failed') && !down.includes(id),
    };
    expect(candidatesFor(view, failed)).toEqual(expected);
  });
});

describe.each(['proposer', 'landmark'])('in %s mode', (mode) => {
  const subnets = { a: 'east', b: 'east', c: 'east', d: 'west', e: 'west', f: 'hut' };

  test('no broker opens a lane of recovery or sends a probe to another site, before or after a failure', async () => {
    const world = new World('abcdef', (id) => ({ mode, subnet: subnets[id] }));
    const crossings = [];
    for (const id of world.ids) {
      world.boot(id);
      const { topology } = world.at(id);
      const [open, probe] = [topology.open, topology.probe.bind(topology)];
      const note = (peer = id) => subnets[peer] !== subnets[id] && crossings.push(`${id} ${peer}`);
      // The test's catalog has lanes of its own, which aren't counted.
      topology.open = (peer, service, ...rest) => {
        if (service === Service.recovery) note(peer);
        return open(peer, service, ...rest);
      };
      topology.probe = (target, via) => {
        for (const peer of [target, via]) note(peer);
        return probe(target, via);
      };
    }
    await world.whole();
    await world.run(15_000);
    world.declare('queue', 'c', 'de');
    await world.run(500);
    world.fail('c', 'freeze');
    await world.recovered(650);
    await world.run(5000);
    expect([subnets[world.homeOf('queue')], crossings]).toEqual(['east', []]);
  });

  test('a broker that is alone at its site keeps what nobody else needs', async () => {
    const world = await new World('abf', (id) => ({ mode, backstop: true, subnet: subnets[id] })).start();
    await world.populate('f');
    world.fail('f');
    await world.run(60_000);
    expect([world.homeOf('f-single'), world.recorded]).toEqual(['f', []]);
  });

  test('a mobile broker watches nobody, and nobody recovers it', async () => {
    const world = await new World('abc', (id) => ({
      mode,
      mobile: id === 'a',
      landmark: id === 'a',
    })).start();
    const watches = await world.scheduler.finish(world.at('b').recovery.watches());
    expect(world.ids.map((id) => watches.get(id).watchers)).toEqual([[], ['c'], ['b']]);
    await world.populate('a');
    world.fail('a');
    await world.run(60_000);
    expect([world.homeOf('a-single'), world.recorded]).toEqual(['a', []]);
  });
});
