/** Each library's tests are in its own language. They get the three brokers' URLs from the environment. */
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { outputOf, PYTHON, startFederation } from './support.ts';

test.each([
  ['pika', ['pika_protocol_test', 'pika_queues_test']],
  ['aio-pika', ['aio_pika_test']],
  ['Qpid Proton', ['proton_test']],
])('%s', async (_, modules) => {
  const { environment } = await startFederation();
  const { stderr } = await outputOf([...PYTHON, '-m', 'unittest', ...modules], environment);
  expect(stderr).toMatch(/^Ran [1-9]\d* tests .*\n\nOK$/m);
});

test('bunny', async () => {
  const { environment } = await startFederation();
  const { stdout } = await outputOf(
    ['/usr/bin/ruby', join(import.meta.dirname, 'bunny_test.rb')],
    environment,
  );
  expect(stdout).toMatch(/^[1-9]\d* runs, \d+ assertions, 0 failures, 0 errors, 0 skips$/m);
});
