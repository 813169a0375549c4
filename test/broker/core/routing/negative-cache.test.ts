import { describe, expect, test } from 'vitest';
import { NegativeCache } from '../../../../broker/core/routing/negative-cache.ts';

describe('the negative cache', () => {
  function setUp() {
    const state = { nowMs: 0, flushes: 0 };
    const cache = new NegativeCache({ now: () => state.nowMs }, {}, { ask: async () => state.flushes++ });
    return { state, ask: (...names) => cache.ask('queue', '/', names) };
  }

  test('a name is asked about once a second', async () => {
    const { state, ask } = setUp();
    for (; state.nowMs < 3000; state.nowMs += 10) await ask('gone');
    expect(state.flushes).toBe(3);
  });

  test('a stream of new names stops the asking, but not for server-made ones', async () => {
    const { state, ask } = setUp();
    for (let index = 0; index < 1000; index++) await ask(`key-${index}`);
    expect(state.flushes).toBe(32);
    await ask('other', 'amq.gen-1');
    expect(state.flushes).toBe(33);
  });

  test('a message with more unknown names than are remembered gets its answer', async () => {
    const { ask } = setUp();
    const names = Array.from({ length: 5000 }, (_, index) => `amq.gen-${index}`);
    await expect(ask(...names)).resolves.toBeUndefined();
    expect(ask(...names)).toBeUndefined();
  });
});
