import type { Directory } from './directory.ts';
import type { BrokerId } from '../mesh.ts';

/** The breadth-first tree over the links inside the root's subnet, as each broker's parent. */
function treeFrom(directory: Directory, root: BrokerId): Map<BrokerId, BrokerId | undefined> {
  const parents = new Map<BrokerId, BrokerId | undefined>([[root, undefined]]);
  for (const id of parents.keys()) {
    const vertex = directory.vertex(id);
    const children = directory
      .edges(vertex)
      .map(({ to }) => to.record.member)
      .filter((member) => member.subnet === vertex.record.member.subnet && !parents.has(member.id))
      .map((member) => member.id);
    for (const child of children.sort()) parents.set(child, id);
  }
  return parents;
}

/** Computes `Topology.chain`. The root is the lowest id that the subnet's links reach, so equal views agree. */
export function chainOf(directory: Directory, self: BrokerId): BrokerId[] {
  const root = [...treeFrom(directory, self).keys()].sort()[0] as BrokerId;
  const parents = treeFrom(directory, root);
  const chain = new Set<BrokerId>();
  for (let id = parents.get(self); id !== undefined; id = parents.get(id)) chain.add(id);
  const subnet = directory.member(self)?.subnet;
  for (const member of directory.members()) if (member.subnet === subnet) chain.add(member.id);
  for (const member of directory.members()) chain.add(member.id);
  chain.delete(self);
  return [...chain];
}
