import { describe, expect, test } from 'vitest';
import { claimed, claimOf, ISLAND_PATIENCE_MS, islandOf } from '../../../recovery/plan/claim.ts';
import { estimateMs } from '../../../recovery/plan/distances.ts';
import { planMoves } from '../../../recovery/plan/plan.ts';
import { planLinks } from '../../../recovery/relink.ts';
import { score } from '../../../recovery/plan/scoring.ts';
import { chainOf } from '../../../recovery/will/will.ts';

const entity = (key, holders = [], clientBrokers = []) => ({
  key,
  label: key,
  epoch: 3,
  home: 'v',
  holders,
  clientBrokers,
});
const candidate = (id, load = 0) => ({ id, load });
const homes = (plan) => plan.moves.map((move) => move.to);
/** Brokers stand on a line, at the given milliseconds. */
const along = (at) => (a, b) => Math.abs(at[a] - at[b]);

describe('a plan', () => {
  test('prefers the data to any distance and load', () => {
    expect(score({ hasData: true, distanceMs: 60_000, load: 1 })).toBeGreaterThan(
      score({ hasData: false, distanceMs: 0, load: 0 }),
    );
    const plan = planMoves([entity('q', ['a'], ['b'])], [candidate('a', 900), candidate('b')], () => 500);
    expect(plan.moves).toMatchObject([{ key: 'q', epoch: 3, to: 'a', hasData: true }]);
  });

  test('takes the holder nearest to the users, even if it has more to do', () => {
    const entities = [entity('near a', ['a', 'b'], ['x']), entity('near b', ['a', 'b'], ['y'])];
    const plan = planMoves(
      entities,
      [candidate('a', 500), candidate('b')],
      along({ x: 0, a: 5, b: 30, y: 40 }),
    );
    expect(homes(plan)).toEqual(['a', 'b']);
  });

  test('evens out the load among the about equally near', () => {
    const entities = Array.from({ length: 1000 }, (_, index) => entity(`q${index}`, ['a', 'b', 'c']));
    const plan = planMoves(entities, [candidate('a', 200), candidate('b'), candidate('c')], () => 0);
    expect(plan.candidates.map(({ moves }) => moves)).toEqual([200, 400, 400]);
  });

  test('moves nothing without a candidate', () => {
    expect(planMoves([entity('q', ['a'])], [], () => 0)).toEqual({ moves: [], candidates: [] });
  });
});

test.each([
  ['the mean of both directions', { ab: 10, ba: 30 }, 20],
  ['the one direction that is known', { ba: 30 }, 30],
  ['the middle of the bounds from two viewpoints', { pa: 2, pb: 40, va: 20, vb: 20 }, 39],
  ['nothing when nothing is known', {}, 0],
])('a distance is %s', (_name, known, expected) => {
  expect(estimateMs('a', 'b', (from, to) => known[from + to], ['p', 'v'])).toBe(expected);
});

test('a neighbour is linked anew only if the way to it has grown', () => {
  const will = { head: { links: ['me', 'linked', 'round', 'dead'] }, distances: new Map() };
  const hops = { me: 0, linked: 2, round: 5 };
  const mesh = { self: { id: 'me' }, distance: (id) => (id in hops ? { hops: hops[id], ms: 1 } : undefined) };
  expect(planLinks(will, mesh, () => undefined)).toEqual([{ from: 'me', to: 'round' }]);
});

test('a chain goes on beyond the will with the rest of the site', () => {
  const members = ['b2', 'c2', 'd2', 'e2'].map((id) => ({ id }));
  expect(chainOf('c2', members, { head: { chain: ['e2'] } })).toEqual(['e2', 'b2', 'd2']);
  expect(chainOf('c2', members, undefined)).toEqual(['b2', 'd2', 'e2']);
});

describe('an island', () => {
  const members = ['a', 'b', 'c', 'd'].map((id) => ({ id }));

  test.each([
    ['b c d', true],
    ['b c', true],
    ['b', false],
  ])('of %s is large: %s', (reachable, large) => {
    expect(islandOf(members, (id) => reachable.includes(id)).large).toBe(large);
  });

  const small = { large: false, missing: 2 };
  const large = { large: true, missing: 2 };
  test.each([
    [{ island: large }, 'all'],
    [{}, 'held'],
    [{ closed: true }, 'all'],
    [{ goneMs: ISLAND_PATIENCE_MS }, 'all'],
    [{ goneMs: ISLAND_PATIENCE_MS, tolerance: 1 }, 'held'],
    [{ backstop: true, island: large }, 'held'],
    [{ backstop: true, closed: true }, 'needed'],
  ])('with %j claims %s', (facts, claim) => {
    expect(
      claimOf({ island: small, backstop: false, closed: false, tolerance: 2, goneMs: 0, ...facts }),
    ).toBe(claim);
  });

  test.each([
    ['all', ['held', 'held by will', 'used', 'needed', 'foreign']],
    ['held', ['held', 'held by will', 'used', 'needed']],
    ['needed', ['used', 'needed']],
  ])('that claims %s takes %j', (claim, keys) => {
    const homed = [
      entity('held', ['v', 'b']),
      ...['held by will', 'used', 'needed', 'foreign'].map((key) => entity(key, ['v'])),
    ];
    const entities = new Map([
      ['held by will', { holders: ['v', 'b'], clientBrokers: [] }],
      ['used', { holders: ['v'], clientBrokers: ['b'] }],
      ['foreign', { holders: ['v', 'x'], clientBrokers: ['x'] }],
      ['deleted since', { holders: ['v', 'b'], clientBrokers: ['b'] }],
    ]);
    const here = { id: 'a', needs: new Set(['needed']), reachable: (id) => id === 'a' || id === 'b' };
    expect(claimed(homed, { entities }, claim, here).map(({ key }) => key)).toEqual(keys);
  });
});
