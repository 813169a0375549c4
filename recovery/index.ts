/**
 * What both modes of recovery share: wills, the evidence of a failure, the scoring of candidates, the
 * arbitrator, the backstop and the record. A mode says who watches a broker, and whether they decide alone.
 */
export type { Watch } from './watcher-query.ts';
export type { Entities, Entity, Move } from './entities.ts';
export type { Mode } from './mode.ts';
export type { Demands } from './plan/index.ts';
export type { RecoveryRecord } from './record.ts';
export { type Recovery, RecoveryAgent, type RecoveryOptions } from './recovery.ts';
export { residentsOf } from './site.ts';
export type { Will } from './will/index.ts';
