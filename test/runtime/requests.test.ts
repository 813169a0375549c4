import { expect, test } from 'vitest';
import { Requests } from '../../runtime/index.ts';
import { manualClock } from './manual-clock.ts';

function table() {
  const clock = manualClock();
  const requests = new Requests<string, string>(clock);
  const ended: unknown[] = [];
  const add = (name: string, timeoutMs = 100) =>
    requests.add(timeoutMs, (reply) => ended.push([name, reply]), name);
  return { clock, requests, ended, add };
}

test('a request ends once, with its reply or at its time-out', () => {
  const { clock, requests, ended, add } = table();
  expect([add('a'), add('b')]).toEqual([1, 2]);
  expect([requests.reply(1, 'yes'), requests.reply(1, 'again'), requests.reply(3, 'stray')]).toEqual([
    true,
    false,
    false,
  ]);
  expect(requests.entries()).toEqual([[2, 'b']]);
  clock.advance(100);
  expect(requests.reply(2, 'late')).toBe(false);
  expect(ended).toEqual([
    ['a', 'yes'],
    ['b', undefined],
  ]);
});

test('extending starts the time-out again', () => {
  const { clock, requests, ended, add } = table();
  const id = add('a');
  clock.advance(90);
  requests.extend(id, 100);
  clock.advance(99);
  expect([ended, requests.detailOf(id)]).toEqual([[], 'a']);
  clock.advance(1);
  expect(ended).toEqual([['a', undefined]]);
});

test('failing all ends them in order, and leaves no timer', () => {
  const { clock, requests, ended, add } = table();
  add('a');
  add('b', 5);
  requests.failAll('closed');
  expect([ended, requests.size, clock.waiting()]).toEqual([
    [
      ['a', 'closed'],
      ['b', 'closed'],
    ],
    0,
    0,
  ]);
});

test('asking resolves with a reply that comes from inside the send', async () => {
  const { requests } = table();
  expect(await requests.ask(100, (id) => requests.reply(id, 'at once'), '')).toBe('at once');
});
