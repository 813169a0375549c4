import { expect, test } from 'vitest';
import { Scheduler } from '../../../bench/sim/scheduler.ts';
import * as part from '../../../broker/query/index.ts';
import { ContentReader } from '../../../features/content-topics/content-reader.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';

const messageOf = (text) =>
  new Message(MessageFormat.amqp091, 'x', '', false, 0, NO_TTL, Buffer.alloc(2), Buffer.from(text));

/** Publishers that ask questions of a known cost. `log` has each parse and evaluation, and `|` between two turns. */
function stage() {
  const scheduler = new Scheduler();
  const log = [];
  const clock = {
    now: () => scheduler.now(),
    after: (delayMs, run) => scheduler.after(delayMs, run),
    defer: (run) => scheduler.defer(() => log.push('|') && run()),
  };
  const language = {
    read: ({ body }) => log.push(body.toString().toUpperCase()) && body.toString(),
    compile: () => (subject, budget) => {
      budget.spend(50_000);
      return log.push(subject) > 0;
    },
  };
  async function publish(name, messages, expressions) {
    const questions = Array.from({ length: expressions }, () => ({ language: 'xpath', expression: '' }));
    for (let routed = 0; routed < messages; ) {
      const cleanUps = [];
      const reader = ContentReader.of({
        clock,
        message: messageOf(name),
        onEnd: (run) => cleanUps.push(run),
      });
      let waiting;
      for (const question of questions) {
        const verdict = reader.ask(question, { part, language });
        if (typeof verdict === 'string') continue;
        waiting = verdict;
        break;
      }
      for (const cleanUp of cleanUps) cleanUp();
      if (waiting === undefined) routed++;
      else await waiting;
    }
  }
  const turnsOf = async (...publishers) => {
    await scheduler.finish(Promise.all(publishers));
    return log.join('').split('|').filter(Boolean);
  };
  return { publish, turnsOf };
}

test('publishers take turns at a slice each', async () => {
  const { publish, turnsOf } = stage();
  expect(await turnsOf(publish('a', 6, 2), publish('b', 4, 2))).toEqual([
    'AaaAaa',
    'AaaAaa',
    'BbbBbb',
    'AaaAaa',
    'BbbBbb',
  ]);
});

test('a costly message is parsed once and spread over turns, while others go on', async () => {
  const { publish, turnsOf } = stage();
  expect(await turnsOf(publish('a', 1, 14), publish('b', 6, 1))).toEqual([
    'Aaaaa',
    'aaaaBbBbBbBb',
    'aaaaBbBb',
    'aa',
  ]);
});
