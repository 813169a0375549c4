/** How long a starting broker holds back its homes and logins, to learn what has changed while it was down. */
import type { BrokerId, Mesh } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Gossiper } from './gossiper.ts';

/** The longest that a starting broker waits to compare its catalog with a neighbour's. */
const CATCH_UP_MS = 5000;
/** The same for a broker that has no catalog yet, and is getting its first over a far link. */
const FIRST_CATALOG_MS = 20_000;

/**
 * What a broker must hear from far brokers, if no near one answers. `catalog`: it is new or has lost records, so it
 * doesn't know the users. `placements`: a far standby may have taken over one of its queues. With `none` it starts as
 * an island does, and merges later.
 */
export type NeedOfFarBrokers = 'catalog' | 'placements' | 'none';

export function catchUp(
  mesh: Mesh,
  scheduler: TaskScheduler,
  gossiper: Gossiper,
  need: NeedOfFarBrokers,
): Promise<void> {
  const isNear = (id: BrokerId): boolean => id !== mesh.self.id && !mesh.isFar(id);
  const counts = (id: BrokerId): boolean => need !== 'none' || isNear(id);
  const isAlone = (): boolean => mesh.steady && !mesh.neighbours().some(counts);
  const others = mesh.members().filter(({ id }) => id !== mesh.self.id);
  if (isAlone() || (others.length > 0 && !others.some(({ id }) => counts(id)))) return Promise.resolve();
  return new Promise((resolve) => {
    const finish = (): void => {
      for (const timer of timers) timer.cancel();
      for (const stop of listening) stop();
      resolve();
    };
    const isBeingSent = (): boolean => need === 'catalog' && mesh.neighbours().some((id) => mesh.isFar(id));
    const timers = [
      scheduler.after(CATCH_UP_MS, () => isBeingSent() || finish()),
      scheduler.after(FIRST_CATALOG_MS, finish),
    ];
    const listening = [
      // A far broker may not have the latest changes of this site yet.
      gossiper.compared.on((peer) => (isNear(peer) || !mesh.neighbours().some(isNear)) && finish()),
      mesh.changed.on(() => isAlone() && finish()),
    ];
  });
}
