export const keyOf = ({ topology }) => topology.keys.ring[0].key;
export const knows = ({ topology }, key) => topology.keys.ring.some((each) => each.key.equals(key));
export const reached = ({ topology }) => [...topology.distanceVector().keys()].map(String).sort().join('');

export function split(world, left, right) {
  for (const a of left) for (const b of right) world.network.cut(a, b);
}
