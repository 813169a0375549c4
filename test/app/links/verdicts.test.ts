/** What a site makes of its budgets, and of the brokers that it can't reach. */
import { expect, test } from 'vitest';
import { absencesIn } from '../../../app/links/absence.ts';
import { Budgets } from '../../../app/links/budgets.ts';

/** A broker's name gives its site: `field1` is in `field`. Boats are mobile. The first is the one that looks. */
function meshOf(reached, lost = []) {
  const members = [...reached, ...lost].map((id) => ({
    id,
    name: id,
    subnet: id.replace(/\d/, ''),
    mobile: id.startsWith('boat'),
  }));
  return {
    self: members[0],
    members: () => members,
    member: (id) => members.find((each) => each.id === id),
    reachable: (id) => reached.includes(id),
  };
}

const link = (peer, isUp) => ({ link: `site ${peer.replace(/\d/, '')}`, gateway: 'field1', peer, isUp });

test.each([
  [
    'a broker whose site is in reach has failed',
    ['field1', 'centre1'],
    ['field2', 'centre2'],
    [link('centre1', true)],
    {},
  ],
  ['a whole site is cut off', ['field1'], ['centre1'], [link('centre1', false)], { centre1: 'cut_off' }],
  ['a mobile broker is away', ['field1'], ['boat1'], [link('boat1', false)], { boat1: 'away' }],
  ['a mobile broker expects to reach nobody', ['boat1'], ['field1'], [], { field1: 'away' }],
  [
    'a site that only a boat leads to is away',
    ['field1', 'boat1'],
    ['isle1'],
    [link('boat1', true)],
    { isle1: 'away' },
  ],
  [
    'a boat excuses no link that is down',
    ['field1', 'boat1'],
    ['centre1', 'isle1'],
    [link('centre1', false)],
    { centre1: 'cut_off', isle1: 'cut_off' },
  ],
])('%s', (_, reached, lost, links, absences) => {
  expect(Object.fromEntries(absencesIn(meshOf(reached, lost), links))).toEqual(absences);
});

test("a budget warns at 80% and is spent at 100%, and a site's own replaces the general one", () => {
  const budgets = new Budgets(meshOf(['field1']), [
    { site: undefined, bytes: 100 },
    { site: 'isle', bytes: 1000 },
  ]);
  expect([79, 80, 99, 100].map((used) => budgets.judge('centre', used).state)).toEqual([
    'ok',
    'near',
    'near',
    'spent',
  ]);
  expect(budgets.judge('isle', 100)).toMatchObject({ bytes: 1000, state: 'ok' });
});

test("a lost broker's budget holds until one in reach states another", () => {
  const mesh = meshOf(['field1'], ['field2']);
  const saved = [['field2', [{ site: undefined, bytes: 100 }]]];
  expect(new Budgets(mesh, [], saved).judge('centre', 100)).toMatchObject({
    state: 'spent',
    set_by: 'field2',
  });
  expect(new Budgets(mesh, [{ site: undefined, bytes: 500 }], saved).judge('centre', 100).state).toBe('ok');
  expect(new Budgets(meshOf(['field1']), [], saved).judge('centre', 100)).toBeNull();
});
