import type { BrokerId, Member, Topology } from '../topology/index.ts';

type View = Pick<Topology, 'self' | 'members' | 'member' | 'reachable' | 'chain'>;

/**
 * The reachable brokers of a subnet in their order of succession, the landmark first: those that the
 * operator named, then the rest, each in id order, and last those that are draining. Brokers that can reach
 * each other arrive at the same order without a vote.
 */
export function succession(view: View, within = view.self.subnet): BrokerId[] {
  const rank = ({ draining, landmark }: Member): number => (draining ? 2 : Number(!landmark));
  return view
    .members()
    .filter(({ id, subnet }) => subnet === within && view.reachable(id))
    .sort((a, b) => rank(a) - rank(b))
    .map(({ id }) => id);
}

/**
 * Who keeps this broker's will: the landmark. The landmark's own goes to its successor, or, if it is alone
 * in its subnet, to the first live broker of its chain.
 */
export function watcherOf(view: View): BrokerId | undefined {
  const local = succession(view).find((id) => id !== view.self.id);
  if (local !== undefined) return local;
  const live = view.chain().filter((id) => view.reachable(id));
  return live.find((id) => !view.member(id)?.draining) ?? live[0];
}
