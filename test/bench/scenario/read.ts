import { settingsFromOptions } from '../../../app/settings/index.ts';
import { readScenario, scenariosWith } from '../../../bench/scenario/index.ts';
import { benchmarks } from '../../../features/realtime/bench/index.ts';

const checkSetting = (name, value) => void settingsFromOptions({ [name]: value });

export const BUILT_IN = scenariosWith([benchmarks.scenarios]);

/** Reads a scenario as the command does, with the broker's check of settings and the deadlines of contracts. */
export const read = (text, overrides = {}) =>
  readScenario('s.toml', text, { checkSetting, deadlineOf: benchmarks.deadlineOf, ...overrides });
