import { expect, test } from 'vitest';
import { IdSet } from '../../../../broker/model/index.ts';
import { range, SOURCE } from '../rig.ts';
import { overfull } from './full.ts';

test('a power cut at any moment of making room loses nothing that was synced and is not settled', async () => {
  for (let seed = 0; seed < 40; seed++) {
    const { rig, copy, synced } = await overfull({ seed, churns: true });
    copy.settle(IdSet.of(SOURCE, 0, 95));
    let events = seed * 3;
    await rig.scheduler.until(() => events-- === 0, 20_000);
    await rig.crashAndStart();
    const owed = range(95, synced.mock.calls.length > 0 ? 110 : 100);
    expect(await rig.readable()).toEqual(expect.arrayContaining(owed));
    expect(rig.store.meta.get('name')?.toString()).toBe('98');
  }
});
