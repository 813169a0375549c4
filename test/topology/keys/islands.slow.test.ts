import { expect, test } from 'vitest';
import { encodeKeyring } from '../../../topology/index.ts';
import { World } from '../harness.ts';
import { keyOf, knows, reached, split } from './helpers.ts';

test.each(Array.from({ length: 12 }, (_, seed) => seed))(
  'three islands that each change the key agree on one that nobody shut out knows (seed %i)',
  async (seed) => {
    const world = new World(seed);
    const brokers = await world.form('abcdefxyz');
    const islands = ['abx', 'cdy', 'efz'];
    for (const [index, island] of islands.entries()) split(world, island, islands[(index + 1) % 3]);
    await world.run(2000);
    const out = new Set();
    for (let round = 0; round < 6; round++) {
      const named = 'xyz'.split('').filter(() => world.random.below(5) === 0);
      brokers['abcdef'[world.random.below(6)]].topology.keys.rotate(named);
      for (const id of named) out.add(id);
      await world.run(world.random.below(3));
    }
    world.network.healAll();
    await world.run(12_000);
    const staying = 'abcdefxyz'.split('').filter((id) => !out.has(id));
    const rings = staying.map((id) => encodeKeyring(brokers[id].topology.keys.ring).toString('hex'));
    expect([reached(brokers.a), new Set(rings).size]).toEqual([staying.join(''), 1]);
    expect([...out].filter((id) => knows(brokers[id], keyOf(brokers.a)))).toEqual([]);
  },
);
