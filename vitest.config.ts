import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, sep } from 'node:path';
import { defineConfig, type TestProjectConfiguration } from 'vitest/config';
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

const FILES = readdirSync(join(import.meta.dirname, 'test'), { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.test.ts'))
  .map((file) => `test/${file.replaceAll(sep, '/')}`);

function tierOf(file: string): string {
  if (file.startsWith('test/system/')) return 'system';
  return file.endsWith('.slow.test.ts') ? 'slow' : 'test';
}

/**
 * Loading the source anew for each file would take a third of the quick tier's time, so its files share workers. One
 * that replaces a module, a function or the timers gets a fresh worker.
 */
function needsOwnWorker(file: string): boolean {
  const source = readFileSync(join(import.meta.dirname, file), 'utf8');
  return tierOf(file) !== 'test' || /\bvi\.(mock|spyOn|stub|useFakeTimers)/.test(source);
}

/** Vitest's `--mode` names the tier. */
function projectsOf(mode: string): TestProjectConfiguration[] {
  return [true, false].flatMap((isolate) => {
    const include = FILES.filter((file) => tierOf(file) === mode && needsOwnWorker(file) === isolate);
    const name = isolate ? 'isolated' : 'shared';
    return include.length === 0 ? [] : [{ extends: true, mode, test: { name, include, isolate } }];
  });
}

export default defineConfig(({ mode }) => ({
  test: {
    projects: projectsOf(mode),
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
