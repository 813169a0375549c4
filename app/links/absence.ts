import type { BrokerId, Mesh } from '../../topology/index.ts';
import type { Absence } from '../http/rows/index.ts';
import type { Sighting } from './history.ts';
import { siteIn } from './keys.ts';

/** Finds the members that are out of reach for a reason other than a failure of their own. `links` are this site's. */
export function absencesIn(mesh: Mesh, links: readonly Sighting[]): Map<BrokerId, Absence> {
  const members = mesh.members();
  // A mobile broker says nothing about the link to its site, since it may have left that.
  const reached = new Set(
    members.flatMap(({ id, subnet, mobile }) => (mesh.reachable(id) && !mobile ? subnet : [])),
  );
  const fixed = links.filter(
    ({ gateway, peer }) => !mesh.member(gateway)?.mobile && !mesh.member(peer)?.mobile,
  );
  const linked = new Set(fixed.map(({ link }) => siteIn(link)));
  // With a mobile broker about, a site may be one that this one never meets. Only a link that is down says otherwise.
  const mayBeFerried =
    members.some(({ mobile }) => mobile) && (fixed.length === 0 || fixed.some(({ isUp }) => isUp));
  const absences = new Map<BrokerId, Absence>();
  for (const { id, subnet, mobile } of members) {
    if (mesh.reachable(id) || (!mobile && reached.has(subnet))) continue;
    const isExpected = mobile || mesh.self.mobile || (mayBeFerried && !linked.has(subnet));
    absences.set(id, isExpected ? 'away' : 'cut_off');
  }
  return absences;
}
