/** A broker's data directory as one file, taken while the broker runs or not. docs/internals/storage.md has the format. */
export { backUp } from './back-up.ts';
export { restore } from './restore.ts';
export { replaceFile } from './files.ts';
export { findSettingsFile } from './settings-file.ts';
