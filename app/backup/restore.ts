import { chown, type FileHandle, mkdir, open, readdir, rename, rm, rmdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { openRealDisk, openStore } from '../../broker/index.ts';
import { messageOf, realClock, realRandom, SetupError, silentLog } from '../../runtime/index.ts';
import { checkArchive, chunksOf, type Manifest } from './archive.ts';
import { syncDirectory, writeNew } from './files.ts';
import { STORE } from './snapshot.ts';

/** Inside the directory, which may be a disk of its own. */
const STAGE = 'restore.partial';

export interface Restored extends Manifest {
  /** The queues that the broker had a copy of, and the messages in them. */
  readonly queues: number;
  readonly messages: number;
  /** What was wrong with the broker's files already when they were copied. */
  readonly damage: readonly string[];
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
async function examine(stage: string, name: string): Promise<Omit<Restored, keyof Manifest>> {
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
  await store.close();
  return { queues: copies.length, messages, damage };
}

/** Root restores for a broker that runs as the directory's owner. */
async function giveToOwner(stage: string, directory: string): Promise<void> {
  if (process.getuid?.() !== 0) return;
  const { uid, gid } = await stat(directory);
  for (const path of await readdir(stage, { recursive: true })) await chown(join(stage, path), uid, gid);
}

/** The directory, and those above it as far as `top`. */
async function removeIfEmpty(directory: string, top: string): Promise<void> {
  if ((await readdir(directory)).length > 0) return;
  await rmdir(directory);
  if (directory.length > top.length) await removeIfEmpty(dirname(directory), top);
}

async function unpack(name: string, file: FileHandle, directory: string): Promise<Restored> {
  const { manifest, start } = await checkArchive(name, file.fd, (await file.stat()).size);
  const stage = join(directory, STAGE);
  const created = await mkdir(directory, { recursive: true, mode: 0o700 });
  try {
    await rm(stage, { recursive: true, force: true });
    await mkdir(join(stage, STORE), { recursive: true, mode: 0o700 });
    let at = start;
    for (const { path, bytes } of manifest.files) {
      await writeNew(join(stage, path), chunksOf(name, file.fd, at, bytes));
      at += bytes;
    }
    const found = await examine(stage, name);
    await syncDirectory(join(stage, STORE));
    await giveToOwner(stage, directory);
    // A broker may have been started there meanwhile.
    await checkEmpty(directory);
    for (const entry of await readdir(stage)) await rename(join(stage, entry), join(directory, entry));
    await syncDirectory(directory);
    return { ...manifest, ...found };
  } finally {
    await rm(stage, { recursive: true, force: true });
    if (created !== undefined) await removeIfEmpty(directory, created);
  }
}

/** Into a directory that is empty or doesn't exist. If it rejects, that is as it was. */
export async function restore(name: string, directory: string): Promise<Restored> {
  const file = await open(name, 'r').catch((error: unknown) => {
    throw new SetupError(`can't read ${name} (${messageOf(error)})`);
  });
  try {
    await checkEmpty(directory);
    return await unpack(name, file, directory);
  } catch (error) {
    throw error instanceof SetupError
      ? error
      : new SetupError(`can't restore ${name} to ${directory} (${messageOf(error)})`);
  } finally {
    await file.close();
  }
}
