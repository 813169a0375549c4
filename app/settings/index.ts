/**
 * A broker's settings, from flags, the environment and a TOML file. A bad one is a `SetupError` that says where it
 * was given. settings.ts has the table of them all, and file/ reads the TOML, only if there is a file.
 */
export * from './address.ts';
export * from './load.ts';
export { meteredOf } from './metered.ts';
export { RESTORED_FILE } from './restored.ts';
export { parseKey, type Settings, settingsFrom, USUAL_PORTS } from './settings.ts';
export type { LinkBudget } from './sites.ts';
export { type Amount, closest } from './values.ts';
export { durationNamed, linkAddress } from './words.ts';
