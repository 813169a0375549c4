/**
 * Bridges, which carry messages to and from AMQP brokers outside the federation. `control/` keeps their definitions
 * and decides where each runs, and `transfer/` moves the messages.
 */
import type { Feature } from '../../app/feature/index.ts';
import { commands } from './commands.ts';

export const bridge: Feature = {
  name: 'bridge',
  load: async () => (await import('./plugin.ts')).plugin,
  commands,
};
