import type { Needs } from '../parts.ts';
import { isMovable } from '../definitions.ts';
import type { Role } from './role.ts';
import type { Roles } from './roles.ts';

type Parts = Needs<'catalog' | 'mesh' | 'placer' | 'self' | 'store' | 'scheduler'>;

const LOOK_MS = 20;
/** More moves at once would keep this broker from its clients and its pings. */
const MOVES_PER_LOOK = 512;
/** The longest wait for a hand-over. Copying goes on afterwards, for as long as the broker runs. */
const LONGEST_WAIT_MS = 60_000;

/** Whether the queue's home is reachable, and still needs this broker as a holder or for its copy. */
function isOwed({ mesh, placer, self, store }: Parts, { record, donor }: Role): boolean {
  const { home, holders } = record.placement;
  if (!isMovable(record) || home === self || !placer.canHold(home) || !mesh.steady) return false;
  return holders.includes(self) || (store.copies.has(record.key) && donor?.taken !== true);
}

/** Moves every entity that is homed on this draining broker, and waits until other holders have its copies. */
export async function handOver(parts: Parts, roles: Roles): Promise<void> {
  const { catalog, mesh, placer, self, scheduler } = parts;
  const endMs = scheduler.now() + LONGEST_WAIT_MS;
  for (;;) {
    let moved = 0;
    for (const record of catalog.homedAt(self).filter(isMovable)) {
      const successor = placer.successor(record);
      if (successor === undefined) continue;
      placer.move(record, successor);
      if (++moved === MOVES_PER_LOOK) break;
    }
    const owing = moved > 0 || Array.from(roles.all()).some((role) => isOwed(parts, role));
    if (!owing || scheduler.now() >= endMs) {
      // The last broker of a site has nobody to pass its changes on for it.
      return mesh.neighbours().every((id) => mesh.isFar(id)) ? catalog.flushFar() : catalog.flush();
    }
    await new Promise<void>((resolve) => scheduler.after(LOOK_MS, resolve));
  }
}
