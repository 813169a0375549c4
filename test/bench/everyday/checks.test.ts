/** The everyday benchmark must not report a rate for work that was done wrongly, nor a target as met that isn't. */
import { expect, test } from 'vitest';
import { toQueues } from '../../../bench/everyday/routes.ts';
import { subscribed } from '../../../bench/everyday/receivers.ts';
import { stream } from '../../../bench/everyday/stream.ts';
import { runTrial } from '../../../bench/everyday/trial.ts';
import { rowOf } from '../../../bench/everyday/verdict.ts';
import { startTestBrokers } from '../../support/brokers.ts';

const brokers = await startTestBrokers(1);

function trial(given) {
  const workload = stream('test', 'A message', { inFlight: 10, ...given });
  return runTrial(workload, { brokers, safeQueue: {} }, { warmUpMs: 0, durationMs: 20 });
}

/** A consumer that passes each delivery through `meddle`. */
const meddling = (meddle) => ({
  receiver: (stage, queues, take) => subscribed(10)(stage, queues, (body, at) => meddle(take, body, at)),
});

test.each([
  ['a body was damaged', meddling((take, body, at) => take(body.fill(0, 100), at))],
  ['came twice', meddling((take, body, at) => [take(body, at), take(body, at)])],
  ['the wrong queue', { routing: toQueues(2), ...meddling((take, body, at) => take(body, 1 - at)) }],
])('a trial fails with: %s', async (problem, given) => {
  await expect(trial(given)).rejects.toThrow(problem);
});

const figures = (perSecond, brokerCpuUs, clientCpuUs) => ({
  perSecond,
  brokerCpuUs,
  clientCpuUs,
  brokerCpuPercent: (perSecond * brokerCpuUs) / 1e4,
  clientCpuPercent: (perSecond * clientCpuUs) / 1e4,
});

test.each([
  [{}, figures(2000, 400, 10), undefined, true],
  [{}, figures(1900, 100, 10), undefined, false],
  [{}, figures(1100, 200, 500), 'client', true],
  [{}, figures(1100, 210, 500), 'client', false],
  [{ persistent: true }, figures(1100, 200, 10), 'disk', true],
  [{ persistent: true }, figures(900, 200, 10), 'disk', false],
  [{ perSecond: 1000 }, figures(995, 200, 10), 'pace', true],
])(
  'beside 1,000 a second at 400 µs, %j with %j has the limit %s, and met is %s',
  (workload, own, limit, met) => {
    const runs = new Map([
      ['oigy', [own]],
      ['rabbitmq', [figures(1000, 400, 10)]],
    ]);
    expect(rowOf(workload, 1, false, runs)).toMatchObject({ limit, met });
  },
);
