/** Benchmarks that are written as code: `oigy bench suite` and `modes`, and the helpers for features' own studies. */
export { modes } from './modes.ts';
export { checkSingleBrokerOptions, cpuMsOf, onSingleBroker } from './single-broker.ts';
export { suite } from './suite.ts';
