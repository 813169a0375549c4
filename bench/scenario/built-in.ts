import { FAULT_SCENARIOS } from './built-in-faults.ts';
import { SPEED_SCENARIOS } from './built-in-speed.ts';

/** The texts of the scenarios that need no file, by name, with those that features add. */
export function scenariosWith(
  added: readonly Readonly<Record<string, string>>[],
): ReadonlyMap<string, string> {
  return new Map([FAULT_SCENARIOS, ...added, SPEED_SCENARIOS].flatMap(Object.entries<string>));
}

export const BUILT_IN = scenariosWith([]);
