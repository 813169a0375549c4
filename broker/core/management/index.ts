/** The core as operators see it, through the HTTP API: listings, and changes to users, vhosts, permissions and policies. */
export type * from './administration.ts';
export { checkFirstAdministrator } from './administration.ts';
export { type ExchangeListing, Management } from './management.ts';
