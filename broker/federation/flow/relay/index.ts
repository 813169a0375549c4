/**
 * Relays the flows whose route has a far link. Such a flow is a chain of segments: on a lane to the site's gateway, on
 * the far link's trunk, and on a lane again to the target. See docs/internals/trunks.md.
 */
export { Relays } from './relays.ts';
