import { expect, test } from 'vitest';
import { Arbitrator } from '../../recovery/arbitrator.ts';

/** An arbitrator for the failed broker `v`, whose watchers are `p` and `q`. */
function court() {
  const world = { alive: new Set(['p', 'q', 'r']), moved: new Set(), steady: true };
  const arbitrator = new Arbitrator({
    steady: () => world.steady,
    roundTripMs: (id) => (world.alive.has(id) ? 1 : undefined),
    hasMoved: (key) => world.moved.has(key),
  });
  const told = (answers) =>
    answers.map(({ to, verdict }) => [to, verdict.outcome, ...verdict.alive].join(' '));
  const propose = (from, nowMs, { score = 90, key = 'one', ...rest } = {}) => {
    const summary = { proposer: from, score, move_count: 1, candidates: [] };
    const proposal = {
      failed: 'v',
      round: 1,
      skipped: [],
      watchers: ['p', 'q'],
      sample: { key, epoch: 1 },
      summary,
    };
    return told(arbitrator.receive(from, { ...proposal, ...rest }, nowMs));
  };
  return { world, arbitrator, propose, review: (nowMs) => told(arbitrator.review(nowMs)) };
}

test('waits for every proposer and accepts the best', () => {
  const { propose, arbitrator } = court();
  expect(propose('p', 0)).toEqual([]);
  expect(propose('q', 1, { score: 95 })).toEqual(['q accepted', 'p declined']);
  expect(arbitrator.deadlineMs).toBeUndefined();
});

test('stops waiting for a proposer that is known to be down', () => {
  const { world, propose, review } = court();
  propose('p', 0);
  world.alive.delete('q');
  expect(review(1)).toEqual(['p accepted']);
});

test('stops waiting at the time-out', () => {
  const { arbitrator, propose, review } = court();
  propose('p', 0);
  expect(review(arbitrator.deadlineMs - 1)).toEqual([]);
  expect(review(arbitrator.deadlineMs)).toEqual(['p accepted']);
});

test('passes over the best proposal if its proposer has died', () => {
  const { world, propose } = court();
  propose('p', 0, { score: 99 });
  world.alive.delete('p');
  expect(propose('q', 1)).toContain('q accepted');
});

test('prefers a proposer that has the will', () => {
  const { propose } = court();
  propose('p', 0, { score: 60 });
  propose('r', 0, { score: 99, watchers: [] });
  expect(propose('q', 0, { score: 50 })).toEqual(['p accepted', 'q declined', 'r declined']);
});

test('answers a proposal that skipped a live broker with that broker', () => {
  expect(court().propose('p', 0, { skipped: ['dead', 'r'] })).toEqual(['p invalid r']);
});

test('decides nothing while it is unsteady', () => {
  const { world, propose } = court();
  world.steady = false;
  expect(propose('p', 0, { watchers: ['p'] })).toEqual(['p invalid']);
});

test('a proposal expires when the broker comes back or its entities have moved', () => {
  const { world, propose, review } = court();
  propose('p', 0);
  world.alive.add('v');
  expect(review(1000)).toEqual(['p expired v']);
  world.alive.delete('v');
  world.moved.add('one');
  expect(propose('p', 1001)).toEqual(['p expired']);
});

test.each([
  ['is declined while the winner is at work', () => {}, 300, 'q declined'],
  ['takes over from a dead winner', (world) => world.alive.delete('p'), 300, 'q accepted'],
  ['takes over from an idle winner', () => {}, 5000, 'q accepted'],
  ['gets what the winner left', (world) => world.moved.add('one'), 300, 'q accepted'],
])('a latecomer %s', (_name, change, nowMs, answer) => {
  const { world, propose, review } = court();
  propose('p', 0);
  expect(review(200)).toEqual(['p accepted']);
  change(world);
  expect(propose('q', nowMs, { key: 'two' })).toEqual([answer]);
});
