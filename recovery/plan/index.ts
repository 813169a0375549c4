/** Pure functions that plan a recovery: which of a failed broker's entities to take, and which broker gets each. */
export type { Demands } from './packing.ts';
export { type Plan, planMoves } from './plan.ts';
export { type DistanceVector, estimateMs } from './distances.ts';
export { claimed, claimOf, ISLAND_PATIENCE_MS, islandOf } from './claim.ts';
