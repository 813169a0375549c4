import { expect, test } from 'vitest';
import { JobQueue } from '../../../../features/spaces/home/job-queue.ts';

test('a long job is done in slices, and the next waits for its end', () => {
  let nowMs = 0;
  const turns = [];
  const steps = [];
  const worker = new JobQueue({ now: () => nowMs, nextTurn: (task) => turns.push(task) }, () => 4);
  function* job(name, length) {
    for (let step = 0; step < length; step++) {
      nowMs++;
      yield void steps.push(name);
    }
  }
  worker.add(job('a', 9));
  worker.add(job('b', 2));
  const slices = [];
  while (turns.length > 0) {
    turns.shift()();
    slices.push(steps.splice(0).join(''));
  }
  expect(slices).toEqual(['aaaa', 'aaaa', 'abb']);
});
