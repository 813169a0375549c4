/**
 * Random runs of valid and invalid 0-9-1 operations, against RabbitMQ and then against oigy. After each step the
 * clients must have heard the same, and every queue and exchange must be in the same state.
 *
 * DIFFERENTIAL_SEEDS names the seeds of each theme, such as `7` or `1-200`.
 */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startTestBrokers } from '../../support/brokers.ts';
import { record, replay, shrink, transcript } from './compare.ts';
import { type Reference, startReference } from './reference.ts';
import { fixedScript, randomScript } from './script.ts';
import { THEMES } from './themes.ts';

const STEPS = 60;
const START_PATIENCE_MS = 240_000;

function seedsIn(text: string) {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
  const count = Number(last) - Number(first) + 1;
  if (!(count > 0)) throw new Error(`DIFFERENTIAL_SEEDS must be like 7 or 1-200, not "${text}"`);
  return Array.from({ length: count }, (_, index) => Number(first) + index);
}

let reference: Reference;
let lone: number[];
let federated: number[];

beforeAll(async () => {
  const portsOf = async (count: number) => (await startTestBrokers(count)).map(({ amqpPort }) => amqpPort);
  [reference, lone, federated] = await Promise.all([startReference(), portsOf(1), portsOf(3)]);
}, START_PATIENCE_MS);

afterAll(() => reference?.close());

describe.each(Object.keys(THEMES))('%s', (theme) => {
  test.each(seedsIn(process.env.DIFFERENTIAL_SEEDS || '1-4'))('seed %i', async (seed) => {
    const recording = await record(reference, randomScript(THEMES[theme], seed, STEPS));
    const [onOne, onThree] = await Promise.all([replay(lone, recording), replay(federated, recording)]);
    const [found, ports] = onOne ? [onOne, lone] : [onThree, federated];
    const heading = `With DIFFERENTIAL_SEEDS=${seed}, ${theme} differs on ${ports.length} broker(s):`;
    const report = found && `${heading}\n${transcript(await shrink(reference, ports, found))}`;
    expect.assert(report === undefined, report);
  });
});

test('a difference is found, and shrunk to the steps that cause it', async () => {
  const send = (body: string) => ({ method: 'basic.publish', key: 'q', body });
  const steps = [
    { channel: 'a1', calls: [{ method: 'exchange.declare', exchange: 'idle', type: 'topic' }] },
    { channel: 'a1', calls: [{ method: 'queue.declare', queue: 'q' }] },
    { channel: 'b1', calls: [{ method: 'confirm.select' }] },
    { channel: 'b1', calls: [send('m1'), send('m2')] },
    { channel: 'c1', calls: [{ method: 'basic.qos', count: 1 }] },
    { channel: 'c1', calls: [{ method: 'basic.consume', queue: 'q', consumer: 'k' }] },
    { channel: 'a2', calls: [{ method: 'tx.select' }] },
    // On purpose, oigy applies this to the consumer that exists. No random run has such a step.
    { channel: 'c1', calls: [{ method: 'basic.qos', count: 2 }] },
  ];
  const unfiltered = (kept) => () => kept;
  expect(await replay(lone, await record(reference, fixedScript(steps)))).toBeUndefined();

  const found = await replay(lone, await record(reference, unfiltered(steps)), 2000);
  expect(transcript(await shrink(reference, lone, found!, unfiltered))).toBe(
    [
      'a1 > queue.declare queue="q"',
      'a1 < queue.declare-ok queue="q" messages=0 consumers=0',
      '   = q: 0 ready, 0 consuming',
      'b1 > basic.publish key="q" body="m1"',
      'b1 > basic.publish key="q" body="m2"',
      '   = q: 2 ready, 0 consuming',
      'c1 > basic.qos count=1',
      'c1 < basic.qos-ok',
      'c1 > basic.consume queue="q" consumer="k"',
      'c1 < basic.consume-ok consumer="k"',
      'c1 < basic.deliver consumer="k" tag=1 exchange="" key="q" body="m1"',
      '   = q: 1 ready, 1 consuming',
      'c1 > basic.qos count=2',
      'RabbitMQ:',
      'c1 < basic.qos-ok',
      '   = q: 1 ready, 1 consuming',
      'oigy:',
      'c1 < basic.qos-ok',
      'c1 < basic.deliver consumer="k" tag=2 exchange="" key="q" body="m2"',
      '   = q: 0 ready, 1 consuming',
    ].join('\n'),
  );
});
