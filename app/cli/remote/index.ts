/** How a command reaches a running broker: the client of its HTTP API, and the certificates that it trusts. */
export { freshIf, printList, tellStaleness } from './listing.ts';
export { ask, path, Refusal, Remote, remoteOf } from './remote.ts';

/** Loaded on first use, since TLS and the authority's files aren't needed for a plain port. */
export const loadTrust = (): Promise<typeof import('./trust.ts')> => import('./trust.ts');
