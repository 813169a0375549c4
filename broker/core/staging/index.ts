/**
 * Staging holds the publishes that have been read from clients and haven't been given to a queue: bodies of which
 * only a part has come, blocked publishes, and open transactions. Only publishing frees these, so an alarm that counted
 * them could never end. They have a budget of memory instead, and what doesn't fit in it waits in a spool file.
 */
export { StagingAccount } from './account.ts';
export type { BodyPart, StagedBody } from './body.ts';
export type { SpoolFile } from './spool.ts';
export { Staging, type StagingHost, unlimitedStaging } from './staging.ts';
