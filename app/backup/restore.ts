/**
 * Restores a backup, for `oigy restore`. The files are unpacked into a staging folder and checked there, and only then
 * moved into the data directory.
 */
import { type FileHandle, mkdir, open, readdir, rename, rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { openRealDisk, openStore } from '../../broker/index.ts';
import { failure, messageOf, realClock, realRandom, SetupError, silentLog } from '../../runtime/index.ts';
import { RESTORED_FILE, USUAL_FILE } from '../settings/index.ts';
import { giveTo, type LastStart, readIdentity, settingsOfLastStart } from '../data-directory/index.ts';
import { checkArchive, chunksOf } from './archive.ts';
import { syncDirectory, writeNew } from './files.ts';
import type { Manifest } from './manifest.ts';
import { ownerFor } from './owner.ts';
import { isNoFile, type Stated, unpackSettings, usualPlaceOf } from './settings-file.ts';
import { STORE } from './snapshot.ts';

/** The staging folder is inside the data directory, which may be a disk of its own that a rename can't cross. */
const STAGE = 'restore.partial';

interface Contents {
  /** The queues that the broker had a copy of, and the messages in them. */
  readonly queues: number;
  readonly messages: number;
  /** What was wrong with the broker's files already when they were copied. */
  readonly damage: readonly string[];
  readonly lastStart: LastStart;
}

interface Restored extends Omit<Contents, 'lastStart'>, Pick<Manifest, 'made_at'> {
  /** The broker's name, and where its settings file is now. A backup need not have either. */
  readonly name: string | undefined;
  readonly config: string | undefined;
  /** What the operator has to look at before the broker starts. */
  readonly notes: readonly string[];
}

/** A restore under way. */
interface Job {
  /** The name of the backup in error messages. */
  readonly name: string;
  readonly directory: string;
  readonly stage: string;
  /** The topmost directory that the restore had to create, if any. */
  readonly created: string | undefined;
  readonly config: string | undefined;
}

async function checkEmpty(directory: string): Promise<void> {
  const names = await readdir(directory).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return [];
    throw error;
  });
  if (names.some((name) => name !== 'lost+found' && name !== STAGE))
    throw new SetupError(`${directory} is not empty: stop its broker and move it aside, or change --data`);
}

/** Opens the store as a broker would, which refuses one of a newer format. */
async function examine(stage: string, name: string): Promise<Contents> {
  const damage: string[] = [];
  const log = { ...silentLog, error: (_: object, text: string) => void damage.push(text) };
  const disk = await openRealDisk(join(stage, STORE));
  const store = await openStore({ runtime: { clock: realClock, random: realRandom, log }, disk }).catch(
    (error: unknown) => {
      throw new SetupError(`${name} can't be restored: ${messageOf(error).replace(disk.location, 'in it')}`);
    },
  );
  const copies = Array.from(store.copies.values());
  const messages = copies.reduce((sum, { held }) => sum + held.size, 0);
  const lastStart = await settingsOfLastStart(store, await readIdentity(stage)).finally(() => store.close());
  return { queues: copies.length, messages, damage, lastStart };
}

/** Removes the directory and its parents up to `top`, as long as each is empty. */
async function removeIfEmpty(directory: string, top: string): Promise<void> {
  if ((await readdir(directory)).length > 0) return;
  await rmdir(directory);
  if (directory.length > top.length) await removeIfEmpty(dirname(directory), top);
}

/**
 * Writes the settings of the broker's last start to restored.json. A `zone`, `landmark` or `mobile` that the settings
 * file states is left out, so that removing its line there has an effect.
 */
async function keepLastStart(
  stage: string,
  lastStart: LastStart,
  { zone, landmark, mobile }: Partial<Stated> = {},
): Promise<void> {
  const kept = {
    ...lastStart,
    ...(zone !== undefined && { zone: undefined }),
    ...(landmark !== undefined && { landmark: undefined }),
    ...(mobile !== undefined && { mobile: undefined }),
  };
  await rm(join(stage, RESTORED_FILE), { force: true });
  await writeNew(join(stage, RESTORED_FILE), `${JSON.stringify(kept, undefined, 2)}\n`);
}

async function unpack(job: Job, file: FileHandle): Promise<Restored> {
  const { name, directory, stage, created } = job;
  const { manifest, start } = await checkArchive(name, file.fd, (await file.stat()).size);
  let at = start;
  for (const { path, bytes } of manifest.files) {
    await writeNew(join(stage, path), chunksOf(name, file.fd, at, bytes));
    at += bytes;
  }
  const { lastStart, ...contents } = await examine(stage, name);
  await syncDirectory(join(stage, STORE));
  const top = created ?? directory;
  const owner = await ownerFor(top, manifest.owner);
  const carried = job.config !== undefined && isNoFile(job.config) ? undefined : manifest.settings;
  const config = carried && (job.config ?? usualPlaceOf(carried, directory));
  const settings = carried && config ? await unpackSettings(carried, config, directory, owner) : undefined;
  try {
    await keepLastStart(stage, lastStart, settings?.stated);
    for (const path of await readdir(stage, { recursive: true })) await giveTo(owner, join(stage, path));
    // A broker may have been started there meanwhile.
    await checkEmpty(directory);
    for (const entry of await readdir(stage)) await rename(join(stage, entry), join(directory, entry));
    for (let path = directory; path.length >= top.length; path = dirname(path)) await giveTo(owner, path);
    await syncDirectory(directory);
  } catch (error) {
    await settings?.undo();
    throw error;
  }
  const notes = settings?.notes() ?? [];
  const inData = manifest.files.some(({ path }) => path === USUAL_FILE)
    ? join(directory, USUAL_FILE)
    : undefined;
  return { made_at: manifest.made_at, ...contents, name: lastStart.name, config: config ?? inData, notes };
}

/** Stores a piped backup in an unlinked file, since it is read twice: for its checksum, and for its files. */
async function spooled(stage: string, input: AsyncIterable<Buffer>): Promise<FileHandle> {
  const path = join(stage, 'backup.partial');
  await writeNew(path, input);
  const file = await open(path, 'r');
  await rm(path);
  return file;
}

async function opened(source: string | AsyncIterable<Buffer>, stage: string): Promise<FileHandle> {
  if (typeof source !== 'string') return spooled(stage, source);
  const file = await open(source, 'r').catch(failure(`can't read ${source}`));
  return (await file.stat()).isFIFO() ? spooled(stage, file.createReadStream()) : file;
}

/**
 * Restores from a file or a stream, into a directory that is empty or doesn't exist. After a failure the directory is
 * as it was. `config` is the place for the settings file, if not the usual one.
 */
export async function restore(
  source: string | AsyncIterable<Buffer>,
  directory: string,
  config?: string,
): Promise<Restored> {
  const name = typeof source === 'string' ? source : 'standard input';
  const stage = join(directory, STAGE);
  try {
    await checkEmpty(directory);
    const created = await mkdir(directory, { recursive: true, mode: 0o700 });
    try {
      await rm(stage, { recursive: true, force: true });
      await mkdir(join(stage, STORE), { recursive: true, mode: 0o700 });
      const file = await opened(source, stage);
      return await unpack({ name, directory, stage, created, config }, file).finally(() => file.close());
    } finally {
      await rm(stage, { recursive: true, force: true });
      if (created !== undefined) await removeIfEmpty(directory, created);
    }
  } catch (error) {
    return failure(`can't restore ${name} to ${directory}`)(error);
  }
}
