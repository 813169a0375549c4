/** `npm run fuzz -- TARGET... --cases N --seed S`. docs/internals/testing.md says what it checks. */
import { parseArgs } from 'node:util';
import { isMainThread } from 'node:worker_threads';
import { FAULTY, TARGETS } from './targets/index.ts';
import { type Failure, serveWatcher, Watcher } from './watched.ts';

const ALL = { ...TARGETS, ...FAULTY };

function refuse(problem: string): never {
  console.error(problem);
  process.exit(2);
}

function whole(name: string, text: string) {
  return /^\d{1,15}$/.test(text) ? Number(text) : refuse(`--${name} takes a whole number, not '${text}'`);
}

async function main() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      cases: { type: 'string' },
      seed: { type: 'string', default: '1' },
      'work-ms': { type: 'string', default: '10000' },
    },
  });
  const unknown = positionals.find((name) => !Object.hasOwn(ALL, name));
  if (unknown !== undefined)
    refuse(`there is no target ${unknown}: choose from ${Object.keys(TARGETS).join(', ')}`);
  const [seed, workMs] = [whole('seed', values.seed), whole('work-ms', values['work-ms'])];
  const interrupt = new AbortController();
  process.once('SIGINT', () => interrupt.abort());
  const watcher = new Watcher(new URL(import.meta.url));
  for (const target of positionals.length > 0 ? positionals : Object.keys(TARGETS)) {
    const cases = values.cases === undefined ? ALL[target].quickCases : whole('cases', values.cases);
    let failures = 0;
    const report = ({ text, seed }: Failure) => {
      console.log(`${text}\nreplay: npm run fuzz -- ${target} --cases 1 --seed ${seed}\n`);
      failures++;
      process.exitCode = 1;
    };
    const { taken, refused } = await watcher.run({ target, seed, cases, workMs }, report, interrupt.signal);
    console.log(
      `${target}: ${taken + refused} cases, ${taken} taken, ${refused} refused, ${failures} failures`,
    );
    if (interrupt.signal.aborted) break;
  }
  await watcher.stop();
}

await (isMainThread ? main() : serveWatcher((target) => ALL[target].load()));
