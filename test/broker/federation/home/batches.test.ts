import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Backlog } from '../../../../broker/federation/home/backlog.ts';
import { TaskScheduler } from '../../../../broker/federation/scheduler.ts';
import { IdSet } from '../../../../broker/model/index.ts';

const step = fc.tuple(fc.constantFrom('publish', 'take', 'take', 'requeue'), fc.nat(3), fc.nat(5));

test('a backlog with several sources gives the ready message with the lowest stamp', () => {
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
    const stamps: number[][] = [[], [], [], []];
    const copy = {
      held: new IdSet(),
      stamped: (source, counter) => ({ epoch: 1, sequence: stamps[source][counter] }),
    };
    const backlog = new Backlog(
      copy,
      {},
      () => false,
      () => {},
    );
    const ready = new Set<number>();
    const taken: { source: number; counter: number }[] = [];
    const heads: number[][] = [];
    for (const [kind, source, count] of steps) {
      for (let left = count; left > 0; left--) {
        if (kind === 'publish') {
          const counter = stamps[source].push(copy.held.size) - 1;
          ready.add(copy.held.size);
          copy.held.add(source, counter);
          backlog.add(source, counter);
        } else if (kind === 'take') {
          const id = backlog.head();
          const stamp = id === undefined ? Infinity : stamps[id.source][id.counter];
          heads.push([stamp, Math.min(...ready)]);
          if (id === undefined) break;
          backlog.pass(id);
          ready.delete(stamp);
          taken.push(id);
        } else {
          for (const id of taken.splice(-source - 1, 1)) {
            backlog.addAll(IdSet.of(id.source, id.counter));
            ready.add(stamps[id.source][id.counter]);
          }
        }
      }
    }
    expect(heads.filter(([found, lowest]) => found !== lowest)).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('work left for later runs in order, a bounded part in each sweep, and then no timer is left', () => {
  const timers: (() => void)[] = [];
  const deferred: (() => void)[] = [];
  const turns = new TaskScheduler({
    now: () => 0,
    after: (_delayMs, run) => {
      timers.push(run);
      return { cancel: () => {} };
    },
    defer: (run) => deferred.push(run),
  });
  const done: number[] = [];
  const numbers = Array.from({ length: 600 }, (_, number) => number);
  for (const number of numbers) turns.later(() => done.push(number));
  const afterEachSweep: number[] = [];
  while (timers.length > 0) {
    timers.shift()!();
    while (deferred.length > 0) deferred.shift()!();
    afterEachSweep.push(done.length);
  }
  expect(afterEachSweep).toEqual([256, 512, 600]);
  expect(done).toEqual(numbers);
});
