import { describe, expect, test } from 'vitest';
import { choices, World } from '../recovery/world.ts';

const cases = (ids, proposers) =>
  choices([...ids], proposers).flatMap((victims) => ['kill', 'freeze'].map((how) => [how, victims.join('')]));

/** For each [proposers, ids], fails every set of as many brokers as there are proposers. */
export function testConcurrentFailures(federations) {
  describe.each(federations)('%d proposers among %s', (proposers, ids) => {
    test.each(cases(ids, Math.min(proposers, ids.length - 1)))(
      'recover from a %s of %s',
      async (how, victims) => {
        const world = await new World(ids, { proposers }).start();
        await world.populate();
        world.fail(victims, how);
        // A lone survivor of a silent failure may be the one cut off, and waits with what nobody needs.
        const patient = how === 'freeze' && victims.length * 2 > ids.length;
        await world.recovered(patient ? 32_000 : { kill: 50, freeze: 650 }[how]);
        await world.run(1500);
        for (const victim of victims) {
          const standby = ids[(ids.indexOf(victim) + 1) % ids.length];
          expect(victims.includes(standby) || world.homeOf(`${victim}-copied`) === standby).toBe(true);
        }
        const moves = world.recorded.reduce((sum, record) => sum + record.move_count, 0);
        expect(moves).toBe(2 * victims.length);
        expect(new Set(world.recorded.map((record) => record.mechanism))).toEqual(new Set(['proposer']));
      },
    );
  });
}
