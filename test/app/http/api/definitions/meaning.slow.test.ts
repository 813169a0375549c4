/** The expected values are RabbitMQ's: test/system/definitions.test.ts runs the same cases against both brokers. */
import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers } from '../../../../support/brokers.ts';
import { ACCESS_CASES } from './access-cases.ts';
import { QUEUE_CASES } from './queue-cases.ts';
import { observed } from './site.ts';

let brokers;

beforeAll(async () => {
  brokers = await startTestBrokers(2);
});

for (const each of [...QUEUE_CASES, ...ACCESS_CASES]) {
  test(`imported at one broker and used at another: ${each.name}`, async () => {
    const [{ httpUrl }, { amqpPort }] = brokers;
    expect(await observed({ httpUrl, amqpPort }, each)).toEqual(each.expected);
  });
}
