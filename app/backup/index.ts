/**
 * Copies a broker's data directory into one file, whether the broker runs or not, and restores it.
 * docs/internals/storage.md has the format.
 */
export { backUp } from './back-up.ts';
export { restore } from './restore.ts';
export { replaceFile } from './files.ts';
export { findSettingsFile } from './settings-file.ts';
