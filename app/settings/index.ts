/** A broker's settings, from flags, the environment and a TOML file. A bad one is a `SetupError`. */
export { type Address, formatAddress, isWildcard, LOOPBACK } from './address.ts';
export { type Flags, loadSettings, settingsFromOptions } from './load.ts';
export { parseKey, type Settings, USUAL_PORTS } from './settings.ts';
export { type Amount, closest } from './values.ts';
