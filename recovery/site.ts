import type { BrokerId, Member, Mesh } from '../topology/index.ts';

type View = Pick<Mesh, 'self' | 'isFar' | 'member' | 'members'>;

/** Whether a broker has a part in this one's recoveries: it is at this site, and stays there. */
export function isResident(view: Pick<View, 'isFar' | 'member'>, id: BrokerId): boolean {
  return !view.isFar(id) && view.member(id)?.mobile !== true;
}

export function residentsOf(view: View): Member[] {
  return view.members().filter(({ id }) => isResident(view, id));
}

/** The brokers that may get a failed one's entities: those of its own site, while that has any that are fit. */
export function candidatesFor(view: View & Pick<Mesh, 'reachable'>, failed: BrokerId): BrokerId[] {
  const subnet = view.member(failed)?.subnet;
  const fit = view.members().filter(({ id, draining }) => !draining && view.reachable(id));
  const fixed = fit.filter(({ mobile }) => !mobile);
  const local = fixed.filter((each) => each.subnet === subnet && view.isFar(each.id) === view.isFar(failed));
  // A mobile broker gets only what its own clients need.
  const chosen = local.length > 0 ? local : fit.filter(({ id, mobile }) => !mobile || id === view.self.id);
  return chosen.map(({ id }) => id);
}
