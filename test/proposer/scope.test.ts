import { expect, test } from 'vitest';
import { startProposer } from '../../proposer/index.ts';
import { ProposerChoice } from '../../proposer/scope.ts';

const member = (id, more = {}) => ({ id, zone: '', draining: false, ...more });
const at = (ms) => new Map(Object.entries(ms).map(([id, each]) => [id, { hops: 1, ms: each }]));

test('the nearest reachable brokers are chosen', () => {
  const members = ['a', 'b', 'c', 'd', 'e'].map((id) => member(id));
  expect(new ProposerChoice(2).choose(members[0], members, at({ a: 0, b: 90, d: 20, e: 1 }))).toEqual([
    'e',
    'd',
  ]);
});

test('a shared zone and draining each count against a broker, in that order', () => {
  const members = [
    member('a', { zone: 'rack' }),
    member('b', { draining: true }),
    member('d', { zone: 'rack' }),
    member('e'),
  ];
  const chosen = new ProposerChoice(9).choose(members[0], members, at({ b: 1, d: 1, e: 50 }));
  expect(chosen).toEqual(['e', 'd', 'b']);
});

test('a proposer is kept through jitter and replaced when it is markedly farther', () => {
  const members = ['a', 'b', 'c'].map((id) => member(id));
  const choice = new ProposerChoice(1);
  const chosen = [15, 17, 22, 14, 60, 17].map((b) => choice.choose(members[0], members, at({ b, c: 15 }))[0]);
  expect(chosen).toEqual(['b', 'b', 'b', 'b', 'c', 'c']);
});

test('scopes stay even while equally near brokers join', () => {
  const members = [];
  const choices = new Map();
  const sizes = 'mdxaqhzbk'.split('').map((id) => {
    members.push(member(id));
    members.sort((a, b) => (a.id < b.id ? -1 : 1));
    choices.set(id, new ProposerChoice(2));
    const distances = at(Object.fromEntries(members.map((each) => [each.id, 1])));
    const watchers = members.flatMap((self) => choices.get(self.id).choose(self, members, distances));
    return Math.max(...members.map((each) => watchers.filter((watcher) => watcher === each.id).length));
  });
  expect(sizes).toEqual([0, 1, 2, 2, 2, 2, 2, 2, 2]);
});

test.each([0, 1.5, Number.NaN])('%d proposers are refused', (proposers) => {
  expect(() => startProposer({ proposers })).toThrow(/whole number of at least 1/);
});
