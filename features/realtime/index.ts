/**
 * Real-time subscriptions: their contracts, admission over the whole path, and the deadline at the subscriber's
 * socket. The links' schedulers are in topology/, and the packing after a failure is in recovery/.
 */
import type { Feature } from '../../app/feature/index.ts';
import { commands } from './commands.ts';

export const realtime: Feature = {
  name: 'realtime',
  load: async () => (await import('./plugin.ts')).plugin,
  commands,
  benchmarks: async () => (await import('./bench/index.ts')).benchmarks,
};
