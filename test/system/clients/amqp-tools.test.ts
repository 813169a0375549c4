/** The commands of rabbitmq-c. */
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../../support/directory.ts';
import { launch } from '../../support/program.ts';
import { outputOf, startFederation } from './support.ts';

const tool = (name, broker, words) => [`amqp-${name}`, '--url', broker.amqpUrl, ...words.split(' ')];
const printed = async (command) => (await outputOf(command)).stdout;

function withInput(text, command) {
  const file = join(temporaryDirectory(), 'input');
  writeFileSync(file, text);
  return ['sh', '-c', 'exec "$@" < "$0"', file, ...command];
}

test('amqp-tools', async () => {
  const { cluster, home, publisher, consumer } = await startFederation();
  expect(await printed(tool('declare-queue', home, '--durable --queue lines'))).toBe('lines\n');
  expect(await printed(tool('declare-queue', home, '--queue='))).toMatch(/^amq\.gen-/);
  expect(await launch(tool('get', consumer, '--queue lines')).ended).toMatchObject({ status: 2, stdout: '' });

  const publish = tool('publish', publisher, '--persistent --routing-key lines');
  const large = randomBytes(300_000).toString('hex');
  await outputOf(withInput(large, publish));
  await cluster.placed('consumer', 'lines', (row) => row.messages === 1 && row.node === 'home');
  expect(await printed(tool('get', consumer, '--queue lines'))).toBe(large);

  await outputOf(withInput('one\ntwo\nthree\nfour\n', [...publish, '--line-buffered']));
  expect(await printed(tool('consume', consumer, '--queue lines --count 3 cat'))).toBe('one\ntwo\nthree\n');
  await cluster.placed('publisher', 'lines', (row) => row.messages === 1);
  expect(await printed(tool('delete-queue', publisher, '--queue lines'))).toBe('1\n');
  expect(await launch(tool('get', consumer, '--queue lines')).ended).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("404, message: NOT_FOUND - no queue 'lines'"),
  });

  const subscriber = printed(
    tool('consume', consumer, '--exchange amq.topic --routing-key *.wind --count 1 cat'),
  );
  await expect.poll(() => publisher.get('/api/exchanges/%2F/amq.topic/bindings/source')).toHaveLength(1);
  await outputOf(tool('publish', publisher, '--exchange amq.topic --routing-key roof.rain --body 2'));
  await outputOf(tool('publish', publisher, '--exchange amq.topic --routing-key roof.wind --body 17'));
  expect(await subscriber).toBe('17');
});
