/** Gives the files that root makes in a set-up or a restore to the service's user, whose broker must read them. */
import { lchown, mkdir, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';

export interface Owner {
  readonly uid: number;
  readonly gid: number;
}

export const isRoot = (): boolean => process.getuid?.() === 0;

/** The owner of the path, or else of the nearest directory above it that exists. Undefined if that is root. */
export async function ownerAt(path: string): Promise<Owner | undefined> {
  const found = await stat(path).catch(() => undefined);
  if (found === undefined) return dirname(path) === path ? undefined : ownerAt(dirname(path));
  return found.uid === 0 ? undefined : { uid: found.uid, gid: found.gid };
}

/** Changes a path's owner if root runs this. A refusal by a file system without owners, such as FAT, is ignored. */
export async function giveTo(owner: Owner | undefined, path: string): Promise<void> {
  if (owner === undefined || !isRoot()) return;
  await lchown(path, owner.uid, owner.gid).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPERM' && error.code !== 'ENOTSUP') throw error;
  });
}

/** As `mkdir -p`, with what it makes given to `owner`. Resolves with the topmost directory that it made. */
export async function makeDirectoryFor(
  owner: Owner | undefined,
  path: string,
  mode?: number,
): Promise<string | undefined> {
  const top = await mkdir(resolve(path), { recursive: true, mode });
  for (let made = resolve(path); top !== undefined && made.length >= top.length; made = dirname(made))
    await giveTo(owner, made);
  return top;
}
