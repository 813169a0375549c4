/** Reads and checks scenario files (see docs/reference/scenarios.md), and holds the built-in scenarios. */
export { BUILT_IN, scenariosWith } from './built-in.ts';
export { checkOverrides, type Overrides, readScenario } from './read.ts';
export { type Arguments, type Fault, type Flow, shapesLinks, type Variant } from './scenario.ts';
export { period, whole } from './units.ts';
