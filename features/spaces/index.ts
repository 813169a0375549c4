/**
 * Tuple spaces. A space is a queue with an extension at its home (`home/`), which indexes the tuples and makes
 * changes atomic. Clients reach it through their own broker (`proxy/`), and `client/` is the library for them.
 */
import type { Feature } from '../../app/feature/index.ts';
import { commands } from './commands.ts';

export const spaces: Feature = {
  name: 'spaces',
  load: async () => (await import('./plugin.ts')).plugin,
  commands,
  benchmarks: async () => (await import('./bench/index.ts')).benchmarks,
};
