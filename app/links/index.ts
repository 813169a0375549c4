/**
 * What a site knows of its far links: their state, their bytes by day and month, and their budgets. The gateways count,
 * and tell the other brokers of their own site. Nothing here crosses a far link. Start at site-links.ts.
 */
export { readSavedLinks } from './saved.ts';
export { SiteLinks } from './site-links.ts';
