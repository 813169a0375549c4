/**
 * The program of `npm run simulate`. `--from 1 --count 10000` runs many seeds. `--seed N` replays one and traces it.
 */
import { parseArgs } from 'node:util';
import { messageOf } from '../../runtime/index.ts';
import * as builtIn from '../../features/index.ts';
import { benchmarksOf } from '../features.ts';
import { simulate } from './simulate.ts';
import { pluginsOf } from './world.ts';

const features = Object.values(builtIn);
const extensions = (await benchmarksOf(features)).flatMap(({ simulation }) => simulation ?? []);
const { values } = parseArgs({
  options: {
    seed: { type: 'string' },
    from: { type: 'string', default: '1' },
    count: { type: 'string', default: '100' },
    storms: { type: 'string', default: '1' },
    sites: { type: 'boolean', default: false },
    ...Object.fromEntries(extensions.map(({ flag }) => [flag, { type: 'boolean' }] as const)),
  },
});

function whole(name: string, text: string): number {
  if (!/^\d+$/.test(text)) throw new Error(`--${name} takes a whole number, not '${text}'`);
  return Number(text);
}

const variation = {
  plugins: await pluginsOf(features),
  extension: extensions.find(({ flag }) => flag in values),
  faultPhases: whole('storms', values.storms),
  hasSites: values.sites,
};
if (values.seed === undefined) {
  const [from, count] = [whole('from', values.from), whole('count', values.count)];
  const totals = { failed: 0, published: 0, recoveries: 0 };
  for (let seed = from; seed < from + count; seed++) {
    try {
      const outcome = await simulate(seed, variation);
      totals.published += outcome.published;
      totals.recoveries += outcome.recoveries;
    } catch (error) {
      totals.failed++;
      console.log(messageOf(error));
    }
  }
  console.log(`${totals.published} messages and ${totals.recoveries} recoveries in the seeds that passed`);
  console.log(`${count - totals.failed} passed, ${totals.failed} failed`);
  process.exitCode = totals.failed === 0 ? 0 : 1;
} else {
  console.log(await simulate(whole('seed', values.seed), { ...variation, trace: console.log }));
}
