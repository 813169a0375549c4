/** Writes files so that they survive a power cut, for backups, restores and exported definitions. */
import { lstatSync } from 'node:fs';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { failure } from '../../runtime/index.ts';

/** Makes a new file that only its owner may read, and syncs it. */
export async function writeNew(
  path: string,
  contents: AsyncIterable<Buffer> | Buffer | string,
): Promise<void> {
  const file = await open(path, 'wx', 0o600);
  try {
    await writeFile(file, contents);
    await file.sync();
  } finally {
    await file.close();
  }
}

export async function syncDirectory(path: string): Promise<void> {
  const directory = await open(path, 'r');
  await directory.sync().finally(() => directory.close());
}

/** Replaces a file atomically: afterwards it is complete, or as it was before. */
export async function replaceFile(path: string, contents: AsyncIterable<Buffer> | string): Promise<void> {
  const partial = `${path}.${process.pid}.partial`;
  try {
    // Renaming onto a device, a pipe or a link such as /dev/stdout would replace it.
    if (lstatSync(path, { throwIfNoEntry: false })?.isFile() === false)
      throw new Error('it is not a plain file; - is standard output');
    await writeNew(partial, contents);
    await rename(partial, path);
    await syncDirectory(dirname(path));
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    failure(`can't write ${path}`)(error);
  }
}
