import { type Directory, THIN } from '../membership/index.ts';
import { type BrokerId, knowsSites } from '../mesh.ts';
import { findRoutes, type Route } from './routes.ts';

type Routes = ReadonlyMap<BrokerId, Route>;

/** Whether a broker's record still names a link, not far, that a broker near this one has given up. */
function isOutdated(directory: Directory, routes: Routes, id: BrokerId): boolean {
  const { member, links } = directory.vertex(id).record;
  return (
    knowsSites(member) &&
    links.some(({ boot, grade }) => {
      const other = directory.ofBoot(boot);
      if (other?.member.subnet !== member.subnet || grade & THIN) return false;
      return (
        routes.get(other.member.id)?.isFar === false && !other.links.some((link) => link.boot === member.boot)
      );
    })
  );
}

/**
 * This broker's routes, given those that it had `before`. The far links of a broker that dies outlive its near ones,
 * since they are probed seldom, and would hold up its recovery. So a broker that has vanished here is reached over far
 * links only when it has shown that it lives, by a record without the near links that it lost.
 */
export function findOwnRoutes(directory: Directory, self: BrokerId, before: Routes): Routes {
  const shunned: BrokerId[] = [];
  for (;;) {
    const routes = findRoutes(directory, self, shunned);
    const count = shunned.length;
    for (const { id, isFar } of routes.values())
      if (isFar && before.get(id)?.isFar !== true && isOutdated(directory, routes, id)) shunned.push(id);
    if (shunned.length === count) return routes;
  }
}
