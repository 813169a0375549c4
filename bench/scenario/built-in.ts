import { FAULT_TEXTS } from './fault-texts.ts';
import { QOS_TEXTS } from './qos-texts.ts';
import { SPEED_TEXTS } from './speed-texts.ts';

/** The texts of the scenarios that need no file, by name. */
export const BUILT_IN: ReadonlyMap<string, string> = new Map(
  Object.entries({ ...FAULT_TEXTS, ...QOS_TEXTS, ...SPEED_TEXTS }),
);
