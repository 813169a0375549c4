/** `oigy bench spaces`: what a take by value costs in a space of 10,000 tuples, and in one of 100,000. */
import { type Random, seededRandom } from '../../../runtime/index.ts';
import type { Benchmarks, BrokerProcess, Options } from '../../../bench/index.ts';
import { formatNumber, median, type Report, summary, tableOf } from '../../../bench/report/index.ts';
import { usageOf } from '../../../bench/run/index.ts';
import { checkSingleBrokerOptions, cpuMsOf, onSingleBroker } from '../../../bench/studies/index.ts';
import { connectToSpace, type SpaceCaller } from './caller.ts';

const TITLE = 'A take by value among 10,000 and among 100,000 tuples';
const SIZES = [10_000, 100_000];
const DEFAULT_RUNS = 3;
/** After each round the space is filled up again, which isn't measured. */
const ROUNDS = { warmUp: 3, measured: 10 };
const TAKES_PER_ROUND = 1000;
const IN_FLIGHT = 50;
const LONE_TAKES = 200;
const WRITES_AT_ONCE = 5000;

interface Finding {
  readonly tuples: number;
  readonly cpuMicrosPerTake: number;
  readonly takesPerSecond: number;
  readonly loneTakeMs: number;
  readonly residentMegabytes: number;
}

const tupleOf = (number: number): unknown[] => ['job', number, `the payload of job ${number}`];

async function write(space: SpaceCaller, numbers: readonly number[]): Promise<void> {
  for (let at = 0; at < numbers.length; at += WRITES_AT_ONCE)
    await space.call({ op: 'write', tuples: numbers.slice(at, at + WRITES_AT_ONCE).map(tupleOf) });
}

async function take(space: SpaceCaller, number: number): Promise<void> {
  const template = ['job', number, { $type: 'string' }];
  const { tuple } = await space.call<{ tuple: unknown }>({ op: 'take', template });
  if (JSON.stringify(tuple) !== JSON.stringify(tupleOf(number)))
    throw new Error(`the take of job ${number} gave ${JSON.stringify(tuple)}`);
}

function pick(random: Random, count: number, below: number): number[] {
  const numbers = new Set<number>();
  while (numbers.size < count) numbers.add(random.below(below));
  return Array.from(numbers);
}

async function measure(
  space: SpaceCaller,
  broker: BrokerProcess,
  tuples: number,
  random: Random,
): Promise<Finding> {
  const spent = { cpuMs: 0, ms: 0 };
  await write(space, [...Array(tuples).keys()]);
  for (let round = -ROUNDS.warmUp; round < ROUNDS.measured; round++) {
    const numbers = pick(random, TAKES_PER_ROUND, tuples);
    const left = numbers.values();
    const start = { cpuMs: cpuMsOf(broker), ms: performance.now() };
    const taker = async (): Promise<void> => {
      for (const number of left) await take(space, number);
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, taker));
    if (round >= 0) {
      spent.ms += performance.now() - start.ms;
      spent.cpuMs += cpuMsOf(broker) - start.cpuMs;
    }
    await write(space, numbers);
  }
  const loneMs: number[] = [];
  for (const number of pick(random, LONE_TAKES, tuples)) {
    const startMs = performance.now();
    await take(space, number);
    loneMs.push(performance.now() - startMs);
  }
  const takes = ROUNDS.measured * TAKES_PER_ROUND;
  return {
    tuples,
    cpuMicrosPerTake: (1000 * spent.cpuMs) / takes,
    takesPerSecond: (1000 * takes) / spent.ms,
    loneTakeMs: median(loneMs),
    residentMegabytes: (usageOf(broker.pid)?.residentBytes ?? Number.NaN) / 1e6,
  };
}

async function measureSpaces(options: Options): Promise<Report> {
  checkSingleBrokerOptions('spaces', options);
  const { runs = DEFAULT_RUNS, seed = 1 } = options;
  const figures: Finding[] = [];
  for (let run = 0; run < runs; run++) {
    for (const tuples of SIZES) {
      options.screen.write(`${formatNumber(tuples)} tuples, run ${run + 1} of ${runs}\n`);
      const finding = await onSingleBroker(options, async (broker) => {
        const space = await connectToSpace(broker.amqpUrl, 'jobs');
        return measure(space, broker, tuples, seededRandom(seed + run)).finally(() => space.close());
      });
      figures.push(finding);
    }
  }
  const row = (heading: string, field: keyof Finding): string[] => {
    const values = SIZES.map((size) =>
      figures.filter(({ tuples }) => tuples === size).map((each) => each[field]),
    );
    const [few = 0, many = 0] = values.map(median);
    return [heading, ...values.map((each) => summary(each)), summary([many / few])];
  };
  const rows = [
    row("The broker's CPU for a take, µs", 'cpuMicrosPerTake'),
    row(`Takes/s, with ${IN_FLIGHT} in flight`, 'takesPerSecond'),
    row('One take at a time, ms', 'loneTakeMs'),
    row('RSS, MB', 'residentMegabytes'),
  ];
  const headings = ['Tuples', ...SIZES.map(formatNumber), 'Ratio'];
  const table = tableOf('Random values, one broker, synced', headings, rows, 1);
  return { title: TITLE, tables: [table], runs: [], problems: [], figures };
}

export const benchmarks: Benchmarks = { studies: { spaces: { title: TITLE, run: measureSpaces } } };
