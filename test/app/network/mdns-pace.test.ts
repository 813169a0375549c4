import { expect, test } from 'vitest';
import { MdnsPace } from '../../../app/network/index.ts';

const [BRISK, QUIET] = [3000, 3_600_000];
const ATTACHMENTS = [
  { interface: 'lan', host: '10.0.0.1', cidr: '10.0.0.1/24', port: 7400 },
  { interface: 'uplink', host: '100.64.0.1', cidr: '100.64.0.1/30', port: 7400 },
];
const MATE = { id: 'mate', addresses: ['10.0.0.2:7400'], over: '10.0.0.1' };
const CENTRE = { id: 'centre', addresses: ['centre.example:7400'], over: '100.64.0.1', far: true, ms: 600 };

/** Returns a function that gives the pauses on the two interfaces, with these other members. */
function paceOf(self = {}) {
  let others;
  const find = (id) => others.find((other) => other.id === id);
  const mesh = {
    self: { id: 'self', ...self },
    members: () => [mesh.self, ...others],
    reachable: (id) => !find(id).lost,
    distance: (id) => ({ hops: 1, ms: find(id).ms ?? 1 }),
    isFar: (id) => find(id).far === true,
  };
  const pace = new MdnsPace(mesh as never, (host) =>
    others.filter(({ over, lost }) => over === host && !lost).map(({ id }) => id),
  );
  return (...members) => {
    others = members;
    return [...pace.pausesMs(ATTACHMENTS).values()];
  };
}

test.each([
  ['is alone', [], [BRISK, BRISK]],
  ['reaches everybody', [MATE, CENTRE], [20_000, QUIET]],
  ['misses a member of its site', [{ ...MATE, lost: true }, CENTRE], [BRISK, QUIET]],
  ['misses another site', [MATE, { ...CENTRE, lost: true }], [20_000, QUIET]],
  ['misses a mobile broker', [{ ...MATE, lost: true, mobile: true }, CENTRE], [20_000, QUIET]],
  [
    'shares its network with another site',
    [MATE, { ...CENTRE, addresses: ['10.0.0.3:7400'] }],
    [QUIET, QUIET],
  ],
  ['has never used its uplink', [{ ...MATE, lost: true }], [BRISK, QUIET]],
])('the pauses of a broker that %s', (_, members, pausesMs) => {
  expect(paceOf()(...members)).toEqual(pausesMs);
});

test('a broker that is cut off keeps off the interface that led to the other site', () => {
  const pauses = paceOf();
  expect(pauses(CENTRE)).toEqual([QUIET, QUIET]);
  expect(pauses({ ...CENTRE, lost: true })).toEqual([BRISK, QUIET]);
});

test('a mobile broker asks briskly, except beside a slow link', () => {
  const pauses = paceOf({ mobile: true });
  expect(pauses(CENTRE)).toEqual([BRISK, QUIET]);
  expect(pauses({ ...MATE, far: true }, { ...CENTRE, lost: true })).toEqual([BRISK, BRISK]);
});
