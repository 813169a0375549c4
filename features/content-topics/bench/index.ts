/** `oigy bench xpath`: how many alerts a second one broker routes through 100 different XPath bindings. */
import type { ConfirmChannel } from 'amqplib';
import { seededRandom } from '../../../runtime/index.ts';
import {
  type Benchmarks,
  type BrokerProcess,
  connect091,
  type Options,
  waitFor,
} from '../../../bench/index.ts';
import { type Report, sum, summary, tableOf } from '../../../bench/report/index.ts';
import { checkSingleBrokerOptions, cpuMsOf, onSingleBroker } from '../../../bench/studies/index.ts';
import { ALERT_BYTES, alertFrom, INTERESTS, NAMESPACES, xmlOf } from './alerts.ts';

const TITLE = `Messages of 2 KB a second through ${INTERESTS.length} XPath bindings`;
const DEFAULTS = { runs: 3, durationMs: 6000, seed: 1 };
const WARM_UP_SHARE = 1 / 3;
/** The number of different alerts. They are sent again and again, which is fair because the broker caches no result. */
const ALERTS = 500;
/** In each round, a publisher sends all the alerts and waits for their confirms. */
const PUBLISHERS = 2;

interface Finding {
  readonly messagesPerSecond: number;
  readonly cpuMicrosPerMessage: number;
  readonly deliveriesPerMessage: number;
  /** Queues that got more or fewer than their expression selects. */
  readonly wrongQueues: number;
}

/** Binds and consumes a queue for each expression. Returns the live count of each queue's deliveries. */
async function subscribe(channel: ConfirmChannel): Promise<number[]> {
  const delivered = INTERESTS.map(() => 0);
  await channel.assertExchange('alerts', 'x-content', { durable: false });
  for (const [at, { xpath }] of INTERESTS.entries()) {
    const { queue } = await channel.assertQueue('', { exclusive: true });
    await channel.bindQueue(queue, 'alerts', '', { 'x-xpath': xpath, 'x-namespaces': NAMESPACES });
    await channel.consume(queue, () => (delivered[at] as number)++, { noAck: true });
  }
  return delivered;
}

async function measure(broker: BrokerProcess, durationMs: number, seed: number): Promise<Finding> {
  const random = seededRandom(seed);
  const alerts = Array.from({ length: ALERTS }, (_, number) => alertFrom(random, number));
  const bodies = alerts.map(xmlOf);
  const selected = INTERESTS.map((interest) => alerts.filter((alert) => interest.takes(alert)).length);
  const { model, watched } = await connect091(broker.amqpUrl);
  const open = async (): Promise<ConfirmChannel> =>
    (await model.createConfirmChannel()).on('error', watched.drop);
  try {
    const delivered = await subscribe(await open());
    const channels = await Promise.all(Array.from({ length: PUBLISHERS }, open));
    let rounds = 0;
    const publishFor = async (ms: number): Promise<void> => {
      const endMs = performance.now() + ms;
      const publish = async (channel: ConfirmChannel): Promise<void> => {
        do {
          for (const body of bodies) channel.publish('alerts', '', body);
          await channel.waitForConfirms();
          rounds++;
        } while (performance.now() < endMs);
      };
      await Promise.all(channels.map(publish));
      await waitFor('every match to be delivered', () => sum(delivered) >= rounds * sum(selected));
    };
    await publishFor(durationMs * WARM_UP_SHARE);
    const start = { rounds, cpuMs: cpuMsOf(broker), ms: performance.now() };
    await publishFor(durationMs * (1 - WARM_UP_SHARE));
    const messages = (rounds - start.rounds) * ALERTS;
    return {
      messagesPerSecond: (1000 * messages) / (performance.now() - start.ms),
      cpuMicrosPerMessage: (1000 * (cpuMsOf(broker) - start.cpuMs)) / messages,
      deliveriesPerMessage: sum(selected) / ALERTS,
      wrongQueues: selected.filter((count, at) => delivered[at] !== rounds * count).length,
    };
  } finally {
    await watched.close();
  }
}

async function measureXPath(options: Options): Promise<Report> {
  checkSingleBrokerOptions('xpath', options);
  const { runs = DEFAULTS.runs, durationMs = DEFAULTS.durationMs, seed = DEFAULTS.seed } = options;
  const figures: Finding[] = [];
  for (let run = 0; run < runs; run++) {
    options.screen.write(`run ${run + 1} of ${runs}\n`);
    figures.push(await onSingleBroker(options, (broker) => measure(broker, durationMs, seed + run)));
  }
  const columns = ['messagesPerSecond', 'cpuMicrosPerMessage', 'deliveriesPerMessage'] as const;
  const table = tableOf(
    `One broker, transient alerts of ${ALERT_BYTES} bytes, confirmed and delivered: median (least to greatest)`,
    ['Bindings', 'Messages/s', "The broker's CPU for one, µs", 'Deliveries of one'],
    [[String(INTERESTS.length), ...columns.map((field) => summary(figures.map((each) => each[field])))]],
    1,
  );
  const problems = figures.flatMap(({ wrongQueues }) =>
    wrongQueues === 0 ? [] : [`${wrongQueues} queues didn't get what their expressions select`],
  );
  return { title: TITLE, tables: [table], runs: [], problems, figures };
}

export const benchmarks: Benchmarks = { studies: { xpath: { title: TITLE, run: measureXPath } } };
