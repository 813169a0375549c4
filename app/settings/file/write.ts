/** Writes single settings as TOML, for the files that `init`, `join` and `restore` make. */
import { dirname, isAbsolute, relative } from 'node:path';
import type { SettingName } from '../settings.ts';

export type TomlValue = string | number | boolean | readonly string[];

/** JSON's strings, numbers and lists of them are TOML too, but for the character DEL. */
export function tomlLine(name: SettingName, value: TomlValue): string {
  const json = Array.isArray(value)
    ? `[${value.map((item) => JSON.stringify(item)).join(', ')}]`
    : JSON.stringify(value);
  return `${name} = ${json.replaceAll('\x7f', '\\u007f')}`;
}

/** Relative if it is beside the file, so that the two can be moved together. */
export function pathFrom(file: string, path: string): string {
  const short = relative(dirname(file), path) || '.';
  return short.startsWith('..') || isAbsolute(short) ? path : short;
}
