/** Makes a backup of a broker's data directory and settings file, for `oigy backup`. */
import { dirname, resolve } from 'node:path';
import about from '../../package.json' with { type: 'json' };
import { failure, SetupError } from '../../runtime/index.ts';
import { encodeArchive } from './archive.ts';
import { replaceFile } from './files.ts';
import type { Manifest } from './manifest.ts';
import { readOwner } from './owner.ts';
import { packSettings } from './settings-file.ts';
import { type PinnedFile, Snapshot, STORE } from './snapshot.ts';

function take(snapshot: Snapshot, directory: string): PinnedFile[] {
  try {
    return snapshot.take();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR')
      throw new SetupError(`${directory} is not a broker's data directory: check --data`);
    return failure(`can't read ${directory}`, 'run oigy as the user who owns it')(error);
  }
}

type Write = (archive: AsyncIterable<Buffer>) => Promise<void>;

/** Backs up to a file, or through a function. It only reads and takes no lock, so the broker may be running. */
export async function backUp(
  directory: string,
  target: string | Write,
  settingsFile?: string,
): Promise<Manifest> {
  const inside = [resolve(directory), resolve(directory, STORE)];
  if (typeof target === 'string' && inside.includes(dirname(resolve(target))))
    throw new SetupError(`${target} is in the data directory: put the backup somewhere else`);
  const write: Write = typeof target === 'string' ? (archive) => replaceFile(target, archive) : target;
  const settings = settingsFile === undefined ? undefined : await packSettings(settingsFile, directory);
  const snapshot = new Snapshot(directory);
  try {
    const pinned = take(snapshot, directory);
    const files = pinned.map(({ path, bytes }) => ({ path, bytes }));
    const made = { made_by: about.version, made_at: new Date().toISOString() };
    const manifest = { ...made, files, owner: await readOwner(directory), settings };
    await write(encodeArchive(manifest, pinned));
    return manifest;
  } finally {
    snapshot.close();
  }
}
