/**
 * Reads the TOML configuration file as people type and save it, with errors that name the line and the remedy. It is
 * loaded only when there is a file.
 */
import { readFile, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import { fileText } from '../../../runtime/file-text/index.ts';
import { messageOf, SetupError } from '../../../runtime/index.ts';
import { notASetting, settingNamed } from '../names.ts';
import type { Given } from '../settings.ts';

export { pathFrom, type TomlValue, tomlLine } from './write.ts';

const LARGEST_FILE_BYTES = 1024 * 1024;
const MOST_REPAIRS = 200;

/** A file's lines, trimmed and with plain spaces around each `=`. */
export function tomlLines(bytes: Buffer): string[] {
  // Text pasted from a web page has no-break spaces around keys, which TOML doesn't know.
  return fileText(bytes)
    .split(/\r\n|\r|\n/)
    .map((line) => line.trim().replace(/^([\w-]+)\s*=\s*/, '$1 = '));
}

export async function readTomlLines(path: string): Promise<string[]> {
  if ((await stat(path)).size > LARGEST_FILE_BYTES) throw new Error('it is over 1 MB');
  return tomlLines(await readFile(path));
}

export async function givenInFile(path: string): Promise<Given[]> {
  const lines = await readTomlLines(path).catch((error: unknown) => {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EACCES')
      throw new SetupError(`this user may not read ${path}: run oigy as its owner, or as root`);
    const reason = code === 'ENOENT' ? 'it is missing' : messageOf(error);
    throw new SetupError(`can't read the configuration file ${path} (${reason}): check --config`);
  });
  return givenInLines(path, lines);
}

/** What probably went wrong on a line that isn't TOML. The line itself may hold a secret, so it isn't shown. */
function advice(line: string, error: TomlError): string {
  if (/redefine/.test(error.message))
    return 'this setting is given twice: keep one, or write a list as ["a", "b"]';
  if (/[“”‘’„]/.test(line)) return 'these quotes are typographic: use plain ones (")';
  if (/=\s*"[^"]*\\/.test(line)) return "a backslash needs single quotes, as in 'C:\\oigy'";
  const [, name, sign, value = ''] = /^([\w-]+)\s*([=:]?)\s*(.*)$/.exec(line) ?? [];
  if (name !== undefined && sign !== '=') return 'write each setting as name = "value"';
  if (name !== undefined && value === '') return `${name} has no value: give one or remove the line`;
  if (name !== undefined && !/["']/.test(value)) return `put the value of ${name} in quotes`;
  if (line.startsWith('```')) return 'remove this line: it is Markdown, not TOML';
  if (/^(\/\/|;)/.test(line)) return 'a comment starts with #';
  return `this is not TOML (${error.message.split('\n')[0]?.replace('Invalid TOML document: ', '')})`;
}

/**
 * Quotes a bare value such as `1.5GB` or `True`, which is no TOML but leaves no doubt. A password is never repaired,
 * since a `#` in it might or might not start a comment.
 */
function withQuotes(line: string): string | undefined {
  const [, name, value] = /^([\w-]+) = ([^"'“”‘’„[{#=\\]+)(?:\s#.*)?$/.exec(line) ?? [];
  if (name === undefined || value === undefined || settingNamed(name) === 'password') return undefined;
  return `${name} = ${JSON.stringify(value.trim())}`;
}

function parseLines(path: string, lines: string[], repairs = 0): Record<string, unknown> {
  try {
    return parse(lines.join('\n'));
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const repaired = repairs < MOST_REPAIRS ? withQuotes(lines[error.line - 1] ?? '') : undefined;
    if (repaired !== undefined) return parseLines(path, lines.with(error.line - 1, repaired), repairs + 1);
    throw new SetupError(`${path} line ${error.line}: ${advice(lines[error.line - 1] ?? '', error)}`);
  }
}

/** The number of a key's line, or 0. The parser keeps no positions, so the line is found by how it starts. */
function lineOf(key: string, lines: string[]): number {
  return lines.findIndex((line) => /^\[*\s*["']?(.*?)["']?\s*[=.\]]/.exec(line)?.[1] === key) + 1;
}

export function givenInLines(path: string, lines: string[]): Given[] {
  const given: Given[] = [];
  for (const [key, value] of Object.entries(parseLines(path, lines))) {
    const line = lineOf(key, lines);
    const place = line === 0 ? path : `${path} line ${line}`;
    const name = settingNamed(key);
    if (lines[line - 1]?.startsWith('[') && name !== 'peer-capacity' && name !== 'link-budget')
      throw new SetupError(
        `${place}: there are no sections: remove [${key}] and keep its settings at the top`,
      );
    if (name === undefined) throw new SetupError(`${place}: ${notASetting(key)}`);
    if (given.some((each) => each.name === name))
      throw new SetupError(`${place}: ${name} is given twice: keep one`);
    given.push({ name, value, source: `${place}: ${name}`, directory: dirname(path) });
  }
  return given;
}
