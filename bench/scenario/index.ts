/** Reads and checks the TOML files that describe a benchmark, and holds the built-in ones. See docs/operating/bench.md. */
export { BUILT_IN, scenariosWith } from './built-in.ts';
export { checkOverrides, type Overrides, readScenario } from './read.ts';
export { type Arguments, type Fault, type Flow, shapesLinks, type Variant } from './scenario.ts';
export { period, whole } from './units.ts';
