/** Names a far link by its far end: the other site, or for a thin link inside a site, the broker behind it. */
import type { BrokerId, Mesh } from '../../topology/index.ts';

const SITE = 'site ';
const BROKER = 'broker ';

/** The key of a link whose far end is this broker. Undefined if that is no member. */
export function keyFor(mesh: Mesh, farEnd: BrokerId): string | undefined {
  const subnet = mesh.member(farEnd)?.subnet;
  if (subnet === undefined) return undefined;
  return subnet === mesh.self.subnet ? BROKER + farEnd : SITE + subnet;
}

/** Undefined for a link inside the site. */
export function siteIn(key: string): string | undefined {
  return key.startsWith(SITE) ? key.slice(SITE.length) : undefined;
}
