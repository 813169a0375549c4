import { expect, test } from 'vitest';
import { queueSettingsFor } from '../../../../broker/core/policies/index.ts';
import { policiesIn, storePolicy } from '../../../../broker/core/policies/stored.ts';
import { encodeTable } from '../../../../broker/codec/amqp091/index.ts';
import { schema } from '../../../../runtime/index.ts';
import { tableOf } from '../tables.ts';

const QUORUM = { 'x-queue-type': 'quorum' };

function settingsUnder(own, ...policies) {
  const values = new Map();
  const catalog = { values: () => [...values], setValue: (_, name, value) => values.set(name, value) };
  const common = { vhost: '/', name: 'p', pattern: '', applyTo: 'all', priority: 0 };
  for (const policy of policies)
    storePolicy(catalog, { ...common, ...policy, definition: tableOf(policy.definition) });
  return queueSettingsFor([])(
    { vhost: '/', name: 'orders', durable: true, arguments: encodeTable(tableOf(own)) },
    catalog,
  );
}

test.each([
  [
    { 'x-message-ttl': 5, 'x-expires': 9 },
    { 'message-ttl': 7, expires: 7 },
    { messageTtlMs: 5, expiresMs: 7 },
  ],
  [{ 'x-max-length': 0 }, { 'max-length': 3, 'max-length-bytes': 4 }, { maxLength: 0, maxBytes: 4 }],
  [{ 'x-overflow': 'drop-head' }, { overflow: 'reject-publish' }, { overflow: 'drop-head' }],
  [{ ...QUORUM, 'x-overflow': 'drop-head' }, { overflow: 'reject-publish' }, { overflow: 'reject-publish' }],
  [QUORUM, { 'delivery-limit': 50 }, { deliveryLimit: 50 }],
  [QUORUM, { 'delivery-limit': -1 }, { deliveryLimit: undefined }],
  [{ ...QUORUM, 'x-delivery-limit': -1 }, { 'delivery-limit': 3 }, { deliveryLimit: 3 }],
  [{ ...QUORUM, 'x-delivery-limit': 4 }, { 'delivery-limit': -1 }, { deliveryLimit: 4 }],
  [{}, { 'delivery-limit': 3, 'max-length': 1 }, { deliveryLimit: undefined, maxLength: undefined }],
  [{}, { 'dead-letter-exchange': '' }, { deadLetters: true }],
  [
    { 'x-copies': 4 },
    { copies: 1, 'min-copies': 3, 'partition-policy': 'pause' },
    { copies: 4, minCopies: 3, pauseInMinority: true },
  ],
  [{ 'x-min-copies': 2 }, { copies: 1 }, { copies: 1, minCopies: 1 }],
])('the arguments %j under the policy %j', (own, definition, expected) => {
  expect(settingsUnder(own, { definition })).toMatchObject(expected);
});

test.each([
  [{ priority: 1 }, 2],
  [{ priority: -1 }, 1],
  [{ name: 'a' }, 2],
  [{ priority: 1, pattern: 'der', applyTo: 'classic_queues' }, 2],
  [{ priority: 1, pattern: '^der' }, 1],
  [{ priority: 1, applyTo: 'exchanges' }, 1],
  [{ priority: 1, applyTo: 'quorum_queues' }, 1],
  [{ priority: 1, vhost: 'other' }, 1],
])('one policy holds as a whole, when another is %j', (other, winner) => {
  const policies = [
    { definition: { 'max-length': 1, expires: 1 } },
    { name: 'q', ...other, definition: { 'max-length': 2 } },
  ];
  expect(settingsUnder({}, ...policies)).toMatchObject({
    maxLength: winner,
    expiresMs: winner === 1 ? 1 : undefined,
  });
});

test('policies are stored in a form that version 0.1 wrote, and reads without reaching further', () => {
  const { bytes, float, struct, text } = schema;
  const released = struct({
    vhost: text,
    name: text,
    pattern: text,
    applyTo: text,
    priority: float,
    definition: bytes,
  });
  const common = { vhost: '/', name: 'p', pattern: '', priority: 0 };
  let stored = schema.encode(released, {
    ...common,
    applyTo: 'queues',
    definition: encodeTable(tableOf({ expires: 1 })),
  });
  const catalog = { values: () => [['p', stored]], setValue: (_section, _name, value) => (stored = value) };
  const applyTo = (definition) => {
    storePolicy(catalog, { ...common, applyTo: 'queues', definition: tableOf(definition) });
    return [schema.decode(released, stored).applyTo, policiesIn(catalog, 'policies')[0].applyTo];
  };
  expect(policiesIn(catalog, 'policies')).toMatchObject([
    { applyTo: 'queues', targets: ['classic', 'quorum'] },
  ]);
  expect([{ expires: 1 }, { 'queue-mode': 'lazy' }, { 'max-age': '7D' }].map(applyTo)).toEqual([
    ['queues', 'queues'],
    ['classic_queues', 'queues'],
    ['streams', 'queues'],
  ]);
});
