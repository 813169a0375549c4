import { describe, expect, test } from 'vitest';
import { range } from '../rig.ts';
import { filled, flip } from './damage.ts';

describe('damage is reported, and the rest is served', () => {
  test('any one flipped bit costs at most one commit, and never in silence', async () => {
    for (const seed of range(0, 150)) {
      const rig = await filled(seed);
      await rig.close();
      const files = Array.from(rig.disk.files());
      const [name, bytes] = files[rig.random.below(files.length)];
      flip(rig, { name, offset: rig.random.below(bytes.length) });
      await rig.start();
      const served = (await rig.readable()).length;
      expect(served).toBeGreaterThanOrEqual(39);
      expect(served === 40 ? [...rig.errors, ...rig.warnings] : rig.errors).toMatchObject([{ file: name }]);
    }
  });
});
