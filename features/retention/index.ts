/**
 * Retained messages: an exchange keeps its recent messages in a hidden queue, and replays them to a new binding that
 * asks for them.
 */
import type { Feature } from '../../app/feature/index.ts';

export const retention: Feature = {
  name: 'retention',
  load: async () => ({ claims: (await import('./claims.ts')).claims }),
};
