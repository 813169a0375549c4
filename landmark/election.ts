import type { BrokerId, Member, Topology } from '../topology/index.ts';

type View = Pick<Topology, 'self' | 'members' | 'member' | 'reachable' | 'isFar'>;

/**
 * The reachable brokers of a subnet in their order of succession, the landmark first: those that the
 * operator named, then the rest, each in id order, and last those that are draining. Brokers that can reach
 * each other arrive at the same order without a vote. Each side of a thin link has an order of its own.
 */
export function succession(view: View, within = view.self.subnet): BrokerId[] {
  const rank = ({ draining, landmark }: Member): number => (draining ? 2 : Number(!landmark));
  return view
    .members()
    .filter(({ id, subnet, mobile }) => subnet === within && !mobile && view.reachable(id))
    .filter(({ id }) => within !== view.self.subnet || !view.isFar(id))
    .sort((a, b) => rank(a) - rank(b))
    .map(({ id }) => id);
}

/** Who keeps this broker's will: the landmark. The landmark's own goes to its successor, if it has one. */
export function watcherOf(view: View): BrokerId | undefined {
  return succession(view).find((id) => id !== view.self.id);
}
