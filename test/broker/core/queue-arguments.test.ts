import { expect, test } from 'vitest';
import { encodeTable } from '../../../broker/codec/amqp091/index.ts';
import { queueSettingsFor } from '../../../broker/core/policies/index.ts';
import { tableOf } from './tables.ts';

const settingsOf = (definition, values) =>
  queueSettingsFor([])({ name: 'q', ...definition, arguments: encodeTable(tableOf(values)) });

test.each([
  [{ durable: true }, {}, [2, 1, 1, false]],
  [{ durable: false }, {}, [1, 1, 1, false]],
  [{ durable: false }, { 'x-copies': 7, 'x-min-copies': 4, 'x-partition-policy': 'pause' }, [7, 4, 4, true]],
  [
    { owner: { broker: 'a', boot: 1, connection: 1 } },
    { 'x-copies': 3, 'x-min-copies': 2 },
    [1, 1, 1, false],
  ],
  [{ durable: true }, { 'x-queue-type': 'quorum' }, [3, 2, 1, true]],
  [
    { durable: true },
    { 'x-queue-type': 'quorum', 'x-copies': 1, 'x-partition-policy': 'continue' },
    [1, 1, 1, false],
  ],
])(
  'the settings of a queue %j with %j',
  (definition, values, [copies, minCopies, minCopiesAlone, pauseInMinority]) => {
    expect(settingsOf(definition, values)).toMatchObject({
      copies,
      minCopies,
      minCopiesAlone,
      pauseInMinority,
    });
  },
);

test.each([
  ['x-max-priority', 2 ** 25],
  ['x-max-priority', -2],
  ['x-copies', 0],
  ['x-copies', 2 ** 30],
  ['x-max-length', -1],
  ['x-message-ttl', -1],
  ['x-expires', 0],
  ['x-overflow', 'drop-tail'],
])('a queue in the catalog with %s = %s goes without it, and keeps its other arguments', (name, value) => {
  const others = { 'x-max-length-bytes': 9 };
  expect(settingsOf({ durable: true }, { ...others, [name]: value })).toEqual({
    ...settingsOf({ durable: true }, {}),
    maxBytes: 9,
  });
});
