import { expect, onTestFinished, test, vi } from 'vitest';
import { modes } from '../../../bench/studies/index.ts';
import { TrialFederation } from '../../../bench/studies/mode-trials.ts';
import { OPTIONS } from '../targets/simulate.ts';

test('N proposers survive N failures at once, and a landmark one', async () => {
  const { figures } = await modes.run({ ...OPTIONS, only: ['10'], runs: 1 });
  const survived = figures.map((each) => each.survived);
  expect([1, 1, 2, 3].map((least, at) => survived[at] >= least)).toEqual([true, true, true, true]);
  // The trials are hard enough to find a limit.
  expect(Math.min(...survived)).toBeLessThan(3);
});

test('an interruption is heard between two trials of the modes', async () => {
  onTestFinished(() => void vi.restoreAllMocks());
  for (const step of ['form', 'undoFaults'])
    vi.spyOn(TrialFederation.prototype, step).mockResolvedValue(undefined);
  const fail = vi.spyOn(TrialFederation.prototype, 'fail').mockResolvedValue({ recovered: true });
  // Like a signal, it needs a turn of the real event loop.
  const stop = new Promise((_, reject) => setImmediate(() => reject(new Error('interrupted'))));
  stop.catch(() => {});
  await expect(modes.run({ ...OPTIONS, only: ['10'], stop })).rejects.toThrow('interrupted');
  expect(fail).toHaveBeenCalledOnce();
});
