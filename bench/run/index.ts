/** Runs one variant of a scenario on one target: starts the load, injects the faults, and collects the result. */
export { MIN_LEVEL_MS, type Sample } from './meter.ts';
export type { Effect, FlowFigures, RunResult } from './result.ts';
export { type Observer, runVariant } from './run.ts';
export { usageOf } from './usage.ts';
