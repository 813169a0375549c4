/**
 * Sets a machine up as the first broker of a federation (init.ts) or as a further one (join.ts). The commands load
 * those two on first use. A running broker needs only the format of the invitations that it gives out.
 */
export { encodeTerms, formatToken } from './token.ts';
