import { join } from 'node:path';
import { expect, test } from 'vitest';
import { launch, ROOT } from '../../support/program.ts';
import { outputOf, PYTHON, startFederation } from './support.ts';

function example(library, name, ...brokers) {
  const [interpreter, file] =
    library === 'pika' ? [PYTHON, `${name.replace('-', '_')}.py`] : [[process.execPath], `${name}.js`];
  return [...interpreter, join(ROOT, 'examples', library, file), ...brokers.map(({ amqpUrl }) => amqpUrl)];
}

const ticksIn = (text) => [...text.matchAll(/^got tick (\d+)\n/gm)].map(([, tick]) => Number(tick));

async function expectToReconnect(library, failing, next) {
  const { output } = launch(example(library, 'reconnect', failing, next));
  await expect.poll(() => output.stdout + output.stderr).toContain('got tick 2');
  await failing.kill();
  const moved = `connected to 127.0.0.1:${next.ports.amqp}`;
  await expect.poll(() => output.stdout + output.stderr).toContain(moved);
  await expect.poll(() => new Set(ticksIn(output.stdout.split(moved)[1])).size).toBeGreaterThan(2);
  const everyTick = Array.from({ length: Math.max(...ticksIn(output.stdout)) }, (_, index) => index + 1);
  await expect.poll(() => ticksIn(output.stdout)).toEqual(expect.arrayContaining(everyTick));
}

test.each(['amqplib', 'rhea', 'pika'])('the examples for %s', async (library) => {
  const { cluster, home, publisher, consumer } = await startFederation();
  const printedBy = async (name) => (await outputOf(example(library, name, publisher, consumer))).lines;

  expect((await printedBy('pubsub')).sort()).toEqual([
    '*.temperature got attic.temperature 28',
    '*.temperature got cellar.temperature 11',
    'cellar.# got cellar.temperature 11',
  ]);

  const jobs = (await printedBy('work-queue')).map((line) => line.replace(/^worker [12] did /, ''));
  expect(jobs.sort()).toEqual([1, 2, 3, 4, 5, 6].map((job) => `job ${job}`));
  expect(await printedBy('rpc')).toEqual(['hello -> HELLO', 'goodbye -> GOODBYE']);
  for (const queue of ['chores', 'shout']) await cluster.placed('home', queue, (row) => row.messages === 0);

  await expectToReconnect(library, home, consumer);
});
