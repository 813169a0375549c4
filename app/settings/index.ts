/** A broker's settings, from flags, the environment and a TOML file. A bad one is a `SetupError`. */
export {
  type Address,
  certifiedHost,
  dialled,
  formatAddress,
  isWildcard,
  LOOPBACK,
  parseRemoteAddress,
} from './address.ts';
export {
  configurationFile,
  type Flags,
  loadSettings,
  misspeltVariables,
  settingsFromOptions,
  settingsOver,
  USUAL_FILE,
} from './load.ts';
export { parseKey, type Settings, USUAL_PORTS } from './settings.ts';
export { type Amount, closest } from './values.ts';
export { durationNamed, linkAddress } from './words.ts';
