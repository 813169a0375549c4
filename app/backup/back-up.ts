import { dirname, join, resolve } from 'node:path';
import about from '../../package.json' with { type: 'json' };
import { messageOf, SetupError } from '../../runtime/index.ts';
import { encodeArchive, type Manifest } from './archive.ts';
import { replaceFile } from './files.ts';
import { type Pinned, Snapshot, STORE } from './snapshot.ts';

function take(snapshot: Snapshot, directory: string): Pinned[] {
  try {
    return snapshot.take();
  } catch (error) {
    if (error instanceof SetupError) throw error;
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR')
      throw new SetupError(`${directory} is not a broker's data directory: check --data`);
    throw new SetupError(`can't read ${directory} (${messageOf(error)}): run oigy as the user who owns it`);
  }
}

/** Only reads the directory, and takes no lock. */
export async function backUp(directory: string, file: string): Promise<Manifest> {
  if ([directory, join(directory, STORE)].includes(dirname(resolve(file))))
    throw new SetupError(`${file} is in the data directory: put the backup somewhere else`);
  const snapshot = new Snapshot(directory);
  try {
    const pinned = take(snapshot, directory);
    const files = pinned.map(({ path, bytes }) => ({ path, bytes }));
    const manifest = { made_by: about.version, made_at: new Date().toISOString(), files };
    await replaceFile(file, encodeArchive(manifest, pinned));
    return manifest;
  } finally {
    snapshot.close();
  }
}
