/** `oigy bench` as users run it, on real processes. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { onSingleBroker } from '../../bench/studies/index.ts';
import { startTestBrokers } from '../support/brokers.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { oigy, PROGRAM } from '../support/program.ts';
import { bench } from './run-command.ts';

test('a lost message makes the status 1', async () => {
  const { status, stdout } = await bench(`duration = "300ms"\ndrain = "200ms"
    [[flow]]\nbacklog = 100\nrate = 0\nto = []
    [[fault]]\nat = 0\ndo = "wipe"\nbroker = "a"`);
  expect(stdout).toContain('FAILED: oigy: messages: 100 confirmed messages were lost');
  expect(status).toBe(1);
});

test('nothing gets round a cut link, and nothing is lost by it', async () => {
  const html = join(temporaryDirectory(), 'report.html');
  // The consumer acknowledges only once the run has ended, so one message crosses before the cut.
  const scenario = `duration = "300ms"\n[topology]\nbrokers = 3\nshape = "line"
    [[flow]]\nbacklog = 100\nrate = 0\nto = "c"\ncopies = 1\nprefetch = 1
    [[fault]]\nat = 0\ndo = "cut"\nlink = "a-b"`;
  const { status, stdout, stderr } = await bench(`drain = "60s"\n${scenario}`, '--json', '--html', html);
  expect(stderr).toContain('cut a-b');
  const { passed, runs } = JSON.parse(stdout);
  expect([status, passed]).toEqual([0, true]);
  expect(runs[0].flows).toMatchObject([{ delivered: 100, lost: 0 }]);
  expect(runs[0].arrived_after_mending).toBeGreaterThan(90);
  expect(runs[0].brokers.map(({ samples }) => samples[0].resident_bytes > 1e7)).toEqual([true, true, true]);
  expect(readFileSync(html, 'utf8')).toContain('Resident memory, MB');
});

test('with churn, the samples have the tombstones and settled ranges', async () => {
  const html = join(temporaryDirectory(), 'report.html');
  const scenario = `duration = "300ms"\n[clients]\nchurn = 20\n[[flow]]\nrate = 100`;
  const { stdout } = await bench(scenario, '--json', '--html', html);
  expect(JSON.parse(stdout).runs[0].brokers[0].samples.at(-1)).toMatchObject({
    tombstones: expect.any(Number),
    settled_ranges: expect.any(Number),
  });
  expect(readFileSync(html, 'utf8')).toContain('Settled ranges');
});

test("--url loads somebody's broker, and leaves no queue behind", async () => {
  const [broker] = await startTestBrokers(1);
  const scenario =
    'duration = "300ms"\n[clients]\nidle = 3\nchurn = 50\n[[flow]]\nrate = 100\nrouting = "fanout"\nqueues = 2';
  const { status, stdout } = await bench(scenario, '--url', broker.amqpUrl, '--json');
  const [{ flows, visitors }] = JSON.parse(stdout).runs;
  expect([status, flows[0].delivered, visitors.failed]).toEqual([0, 60, 0]);
  expect(visitors.visits).toBeGreaterThan(0);
  const response = await fetch(`${broker.httpUrl}/api/queues`, {
    headers: { authorization: `Basic ${btoa('guest:guest')}` },
  });
  expect((await response.json()).filter(({ name }) => name.startsWith('oigy-bench'))).toEqual([]);
});

test('--set and --verbose reach the broker of a study', async () => {
  const lines = [];
  const options = { program: PROGRAM, settings: { zone: 'north' }, onLog: (_, line) => lines.push(line) };
  expect(await onSingleBroker(options, (broker) => broker.get('/api/nodes'))).toMatchObject([
    { zone: 'north' },
  ]);
  expect(lines).toContainEqual(expect.stringContaining('"msg":"ready"'));
  const { stderr } = await oigy(['bench', 'xpath', '--set', 'listen=1']).ended;
  expect(stderr).toContain('the benchmark sets listen itself');
});
