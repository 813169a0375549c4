/** Writes single settings as TOML, for the files that `init`, `join` and `restore` make. */
import { dirname, isAbsolute, relative } from 'node:path';
import type { SettingName } from '../settings.ts';

export type TomlValue = string | number | boolean | readonly string[];

/** One setting's line. JSON's strings, numbers and lists are valid TOML too, except for the character DEL. */
export function tomlLine(name: SettingName, value: TomlValue): string {
  const json = Array.isArray(value)
    ? `[${value.map((item) => JSON.stringify(item)).join(', ')}]`
    : JSON.stringify(value);
  return `${name} = ${json.replaceAll('\x7f', '\\u007f')}`;
}

/** A path as the file should have it: relative if it is below the file's folder, so that both can be moved together. */
export function pathFrom(file: string, path: string): string {
  const short = relative(dirname(file), path) || '.';
  return short.startsWith('..') || isAbsolute(short) ? path : short;
}
