import { expect, onTestFailed, test } from 'vitest';
import { launch } from '../../support/program.ts';
import { outputOf, PYTHON, startFederation } from './support.ts';

const CELERY = [...PYTHON, '-m', 'celery', '--app', 'celery_app'];
const app = (action) => [...PYTHON, '-m', 'celery_app', action];

test("a Celery worker goes on working when its queue's home is killed", async () => {
  const { cluster, home, publisher, consumer, environment } = await startFederation();
  const through = (broker) => ({ ...environment, BROKER_URL: broker.amqpUrl });
  await outputOf(app('declare'), through(home));
  await cluster.placed('publisher', 'celery', (row) => row.node === 'home' && row.members.length === 2);

  // Threads, because a killed worker would leave the processes of its default pool behind.
  const flags = '--pool threads --concurrency 2 --hostname worker@test --loglevel info'.split(' ');
  const worker = launch([...CELERY, 'worker', ...flags], through(consumer));
  onTestFailed(() => console.log(worker.output.stderr));
  await expect.poll(() => worker.output.stderr).toContain('worker@test ready');

  async function expectWorking() {
    const ping = [...CELERY, ...'inspect ping --destination worker@test --timeout 60 --json'.split(' ')];
    const printed = await Promise.all([app('call'), ping].map((each) => outputOf(each, through(publisher))));
    expect(printed.map(({ stdout }) => JSON.parse(stdout))).toEqual([
      [5, 42, 1],
      { 'worker@test': { ok: 'pong' } },
    ]);
  }
  await expectWorking();

  const caller = launch(app('stream'), through(publisher));
  onTestFailed(() => console.log(caller.output.stderr));
  const results = () => caller.output.stdout.split('\n').slice(0, -1).map(Number);
  await expect.poll(() => results().length).toBeGreaterThan(1);
  await home.kill();
  const before = results().length;
  await expect.poll(() => results().length).toBeGreaterThan(before + 3);
  expect(results()).toEqual(results().map((_, index) => index + 1));
  caller.child.kill();

  await cluster.placed('publisher', 'celery', (row) => row.node !== 'home');
  await expectWorking();
  expect(worker.output.stderr.match(/Connected to amqp:/g)).toHaveLength(1);
  expect(worker.output.stderr).not.toMatch(/Connection to broker lost|ERROR|CRITICAL/);
});
