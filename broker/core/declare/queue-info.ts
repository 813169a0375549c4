/** The counts with which the declare of an existing queue is answered. Only the queue's home knows them. */
import { type QueueRecord, QueueRefusal } from '../../federation/index.ts';
import type { QueueInfo } from '../api.ts';
import type { DeclareParts } from './parts.ts';

/** How long a declare waits for a far home. A passive one waits longer, since it is often made for the counts. */
const FAR_COUNTS_MS = { active: 1500, passive: 10_000 };

/** What each far home last answered. */
const lastHeard = new WeakMap<QueueRecord, QueueInfo>();

/** If a far home is out of reach or late, the queue still exists: the counts are then the last ones heard, or 0. */
export function infoOf(
  { federation, mesh, runtime }: DeclareParts,
  record: QueueRecord,
  declare: keyof typeof FAR_COUNTS_MS,
): Promise<QueueInfo> {
  const { name } = record.definition;
  const { home } = record.placement;
  const ask = async (): Promise<QueueInfo> => {
    const { ready, consumers } = await federation.queue(record).status();
    return { name, messages: ready, consumers };
  };
  if (!mesh.isFar(home)) return ask();
  const stale = (): QueueInfo => lastHeard.get(record) ?? { name, messages: 0, consumers: 0 };
  if (!mesh.reachable(home)) return Promise.resolve(stale());
  return new Promise((resolve, reject) => {
    const timer = runtime.clock.after(FAR_COUNTS_MS[declare], () => resolve(stale()));
    const heard = (info: QueueInfo): void => {
      lastHeard.set(record, info);
      resolve(info);
    };
    const refused = (error: unknown): void =>
      error instanceof QueueRefusal && error.reason === 'unavailable' ? resolve(stale()) : reject(error);
    void ask()
      .then(heard, refused)
      .finally(() => timer.cancel());
  });
}
