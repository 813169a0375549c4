import { expect, test } from 'vitest';
import { retentionIn } from '../../../features/retention/settings.ts';
import { tableOf } from '../../broker/core/tables.ts';

test('an exchange in the catalog goes without a limit on retention that is out of range', () => {
  expect(retentionIn(tableOf({ 'x-retain': -1 }))).toBeUndefined();
  expect(retentionIn(tableOf({ 'x-retain': 3, 'x-retain-ms': 0, 'x-retain-bytes': -1 }))).toEqual({
    perKey: 3,
    maxAgeMs: Infinity,
    maxBytes: Infinity,
  });
});
