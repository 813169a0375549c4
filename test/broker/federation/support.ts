/** What the simulated tests of homes and roles have in common. */
import { NO_TTL } from '../../../broker/model/index.ts';
import { QUEUES, type stage } from '../../bench/sim/stage.ts';

export const IDLE_SINK = { credit: () => 0, deliver() {}, cancelled() {} };
export const SHARED = { exclusive: false, priority: 0 };
export const FULL = {
  ...QUEUES.jobs,
  arguments: { 'x-max-length': 0, 'x-overflow': 'reject-publish-dlx', 'x-dead-letter-exchange': 'dead' },
};

/** A message that the audit knows, and doesn't require to be delivered. */
export function message(s: Awaited<ReturnType<typeof stage>>, ttlMs = NO_TTL, bytes = 0) {
  const tracked = s.audit.publish(s.brokers[0].run!, QUEUES.jobs, true);
  tracked.excused = true;
  return Object.assign(tracked.message, { ttlMs, body: Buffer.from(tracked.name.padEnd(bytes)) });
}
