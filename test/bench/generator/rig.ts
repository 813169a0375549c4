import { onTestFinished } from 'vitest';
import { amqp10 } from '../../../bench/generator/amqp10.ts';
import { amqp091 } from '../../../bench/generator/amqp091.ts';
import { LocalGenerator } from '../../../bench/generator/index.ts';
import { readScenario } from '../../../bench/scenario/index.ts';
import { declare, routeOf } from '../../../bench/targets/declare.ts';
import { realClock } from '../../../runtime/index.ts';
import { startTestBrokers } from '../../support/brokers.ts';

export const CLEAN = { lost: 0, duplicates: 0, reordered: 0, corrupt: 0, unanswered: 0 };

/** Starts a broker for the test file. `prepared` starts a generator on it, with one flow of the given lines. */
export async function generatorRig() {
  const [{ amqpUrl: url }] = await startTestBrokers(1);
  let made = 0;
  async function prepared(lines, at = url) {
    const [flow] = readScenario('test', `[[flow]]\n${lines.split('; ').join('\n')}`).variants[0].flows;
    const route = await declare(url, flow, routeOf(flow, `flow-${made++}`), {});
    const generator = new LocalGenerator(realClock, { '0-9-1': amqp091, '1.0': amqp10 });
    onTestFinished(() => generator.close().then(() => {}));
    const idle = { idleConnections: 0, churnPerSecond: 0 };
    await generator.prepare({
      flows: [{ flow, route }],
      urls: new Map([['a', at]]),
      warmUpMs: 0,
      durationMs: 1e6,
      ...idle,
    });
    await generator.start(realClock.now());
    return { generator, counts: async () => (await generator.counts()).get('messages') };
  }

  return { url, prepared };
}
