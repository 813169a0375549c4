/** Puts a broker's settings file, and the TLS files beside it, into a backup and takes them out again. */
import { existsSync, statSync } from 'node:fs';
import { readFile, realpath, rm } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { failure } from '../../runtime/index.ts';
import { givenInLines, pathFrom, tomlLine, tomlLines } from '../settings/file/index.ts';
import { type Settings, settingsFrom, USUAL_FILE } from '../settings/index.ts';
import { giveTo, makeDirectoryFor, type Owner } from '../data-directory/index.ts';
import { syncDirectory, writeNew } from './files.ts';
import { type CarriedSettings, isBelow } from './manifest.ts';

const TLS_FILES = ['tls-cert', 'tls-key', 'tls-ca'] as const;

export type Stated = Partial<Pick<Settings, 'zone' | 'landmark' | 'mobile' | (typeof TLS_FILES)[number]>> & {
  data: string;
};

/** The paths, `zone`, `landmark` and `mobile` that a settings file with these contents would state if it were at `path`. */
function statedIn(path: string, contents: Buffer): Stated {
  const names: readonly string[] = ['data', 'zone', 'landmark', 'mobile', ...TLS_FILES];
  const given = givenInLines(path, tomlLines(contents)).filter(({ name }) => names.includes(name));
  const settings = settingsFrom(given);
  return {
    data: join(dirname(path), 'oigy-data'),
    ...Object.fromEntries(given.map(({ name }) => [name, settings[name]])),
  };
}

async function isFor(path: string, directory: string): Promise<boolean> {
  try {
    return (await realpath(statedIn(path, await readFile(path)).data)) === (await realpath(directory));
  } catch {
    return false;
  }
}

/** The file in the working directory or beside the data directory, if it is this broker's. */
export async function findSettingsFile(directory: string): Promise<string | undefined> {
  for (const folder of ['.', dirname(directory), directory])
    if (await isFor(resolve(folder, USUAL_FILE), directory)) return resolve(folder, USUAL_FILE);
  return undefined;
}

/** `--config /dev/null` says that there is no settings file. */
export function isNoFile(path: string): boolean {
  return existsSync(path) && !statSync(path).isFile();
}

/**
 * Reads the files for the manifest. Returns undefined if there is none, or if the data directory's copy includes it.
 */
export async function packSettings(path: string, directory: string): Promise<CarriedSettings | undefined> {
  const folder = dirname(path);
  if (folder === directory || isNoFile(path)) return undefined;
  const read = (file: string): Promise<Buffer> =>
    readFile(file).catch(failure(`can't read ${file}`, 'run oigy as the user who owns it'));
  const contents = await read(path);
  const stated = statedIn(path, contents);
  const tls: CarriedSettings['tls'] = [];
  for (const file of new Set(TLS_FILES.map((name) => stated[name]))) {
    if (file === undefined || dirname(file) === directory || !existsSync(file)) continue;
    if (isBelow(relative(folder, file)))
      tls.push({ path: relative(folder, file), base64: (await read(file)).toString('base64') });
  }
  const file = { path: basename(path), base64: contents.toString('base64') };
  return { file, beside_data: folder === dirname(directory), tls };
}

/** Where the settings file goes if the operator hasn't said. */
export function usualPlaceOf({ file, beside_data }: CarriedSettings, directory: string): string {
  return resolve(beside_data ? dirname(directory) : '.', file.path);
}

/** Returns the settings file unchanged, or with its `data` line rewritten if that wouldn't lead to `directory`. */
function pointingAt(directory: string, path: string, contents: Buffer): Buffer {
  if (statedIn(path, contents).data === directory) return contents;
  const lines = tomlLines(contents);
  const data = tomlLine('data', pathFrom(path, directory));
  const at = lines.findIndex((each) => /^["']?data["']?\s*=/i.test(each));
  return Buffer.from((at < 0 ? [data, ...lines] : lines.with(at, data)).join('\n'));
}

interface UnpackedSettings {
  readonly stated: Stated;
  /** What the operator has to look at. */
  notes(): string[];
  /** Removes the files that were written. */
  undo(): Promise<void>;
}

/** Writes the settings and TLS files. An existing file stays, and the backup's settings then go to `PATH.restored`. */
export async function unpackSettings(
  { file, tls }: CarriedSettings,
  path: string,
  directory: string,
  owner: Owner | undefined,
): Promise<UnpackedSettings> {
  const contents = pointingAt(directory, path, Buffer.from(file.base64, 'base64'));
  const written: string[] = [];
  const undo = async (): Promise<void> => {
    for (const each of written) await rm(each, { force: true });
  };
  const put = async (target: string, bytes: Buffer): Promise<void> => {
    if (existsSync(target)) return;
    await makeDirectoryFor(owner, dirname(target));
    await writeNew(target, bytes);
    written.push(target);
    await giveTo(owner, target);
    await syncDirectory(dirname(target));
  };
  const spare = `${path}.restored`;
  const isTaken = existsSync(path) && !contents.equals(await readFile(path));
  try {
    if (isTaken) await rm(spare, { force: true });
    await put(isTaken ? spare : path, contents);
    for (const each of tls) await put(join(dirname(path), each.path), Buffer.from(each.base64, 'base64'));
  } catch (error) {
    await undo();
    failure(`can't write the settings to ${path}`, 'give a place as --config')(error);
  }
  const stated = statedIn(path, contents);
  const notes = (): string[] =>
    isTaken
      ? [`${path} was there already, and is unchanged: the backup's settings are in ${spare}`]
      : TLS_FILES.flatMap((name) => {
          const named = stated[name];
          return named === undefined || existsSync(named)
            ? []
            : [`${name} is ${named}, which is not in the backup: put it there before the broker starts`];
        });
  return { stated, notes, undo };
}
