import { defineConfig } from 'vitest/config';

// `--mode system` runs the tests that need root or Debian packages, and only those.
export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === 'system' ? 'test/system/**/*.test.ts' : 'test/**/*.test.ts'],
    exclude: mode === 'system' ? [] : ['test/system/**'],
    // No test measures speed: these only end a hang, also on a busy machine.
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
  },
}));
