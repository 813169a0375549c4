/** Reads the manual's Markdown and the product's source as text, for the tests that compare the two. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '../..');

export const read = (path: string): string => readFileSync(join(ROOT, path), 'utf8');

/** The files under these folders whose names match, as paths from the root. */
export function filesUnder(folders: string[], names: RegExp): string[] {
  return folders
    .flatMap((folder) =>
      readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' }).map((path) =>
        join(folder, path),
      ),
    )
    .filter((path) => names.test(path));
}

/** The text of each source file of the product, by path. The benchmarks are clients, and so are left out. */
export function sources(): Map<string, string> {
  const folders = ['app', 'broker', 'features', 'landmark', 'proposer', 'recovery', 'runtime', 'topology'];
  const paths = filesUnder(folders, /\.tsx?$/).filter((path) => !path.includes('/bench/'));
  return new Map(paths.map((path) => [path, read(path)]));
}

/** The first group of each match. */
export const allOf = (pattern: RegExp, text: string): string[] =>
  Array.from(text.matchAll(pattern), (match) => match[1]);

export const codeIn = (text: string): string[] => allOf(/`([^`\n]+)`/g, text);

export const distinct = (names: string[]): string[] => [...new Set(names)].sort();

/** Every row of a page's tables but their heads, with the heading that it stands under. */
export function rowsOf(path: string): { section: string; cells: string[] }[] {
  return read(path)
    .split(/^## /m)
    .flatMap((text) => {
      const [section] = text.split('\n');
      const rows = allOf(/^\|(?!---)(.*)\|\n(?!\|---)/gm, text);
      return rows.map((row) => ({ section, cells: row.split('|').map((cell) => cell.trim()) }));
    });
}
