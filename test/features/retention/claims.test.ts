import { expect, test } from 'vitest';
import { claims } from '../../../features/retention/claims.ts';
import { retentionIn } from '../../../features/retention/settings.ts';
import { binding, messageTo, plain, startGuest } from '../../broker/core/lone-core.ts';
import { tableOf } from '../../broker/core/tables.ts';

test('an exchange in the catalog goes without a limit on retention that is out of range', () => {
  expect(retentionIn(tableOf({ 'x-retain': -1 }))).toBeUndefined();
  expect(retentionIn(tableOf({ 'x-retain': 3, 'x-retain-ms': 0, 'x-retain-bytes': -1 }))).toEqual({
    perKey: 3,
    maxAgeMs: Infinity,
    maxBytes: Infinity,
  });
});

test('only a binding with x-replay gets the retained messages', async () => {
  const { client } = await startGuest({ claims: [claims] });
  await client.declareExchange({
    ...plain,
    name: 'x',
    kind: 'fanout',
    arguments: tableOf({ 'x-retain': 2 }),
  });
  for (const body of ['1', '2', '3'])
    await new Promise(
      (settled) => void client.publish(messageTo('x', undefined, Buffer.from(body)), { settled }),
    );
  for (const value of [true, false]) {
    await client.declareQueue({ ...plain, name: `${value}` });
    await client.bind({
      ...binding('x', `${value}`),
      arguments: new Map([['x-replay', { type: 't', value }]]),
    });
  }
  const next = async (queue) => (await client.get(queue))?.delivery.message.body.toString();
  expect([await next('true'), await next('true'), await next('true'), await next('false')]).toEqual([
    '2',
    '3',
    undefined,
    undefined,
  ]);
});
