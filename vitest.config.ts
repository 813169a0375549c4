import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Started first, so that no worker is left alone with one of them at the end. */
const SLOW =
  /\/test\/(e2e|bench\/sim|recovery\/scale|system\/(bench|bridge|deployment|differential|namespaces))\b/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (SLOW.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}

/** The tiers, by vitest's `--mode`. Each test file is in exactly one. */
const TIERS: Record<string, { include: string[]; exclude: string[] }> = {
  test: { include: ['test/**/*.test.ts'], exclude: ['test/**/*.slow.test.ts', 'test/system/**'] },
  slow: { include: ['test/**/*.slow.test.ts'], exclude: ['test/system/**'] },
  system: { include: ['test/system/**/*.test.ts'], exclude: [] },
};

export default defineConfig(({ mode }) => ({
  test: {
    ...TIERS[mode],
    // Vitest would use one worker on two cores, and many tests mostly wait. A system test runs several servers.
    maxWorkers: mode === 'system' ? 2 : Math.max(3, availableParallelism() - 1),
    sequence: { sequencer: SlowFirst },
    // Transforming the source anew takes longer than most test files do.
    experimental: { fsModuleCache: true },
    // No test measures speed: these only end a hang, also on a busy machine.
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
  },
}));
