/** Records who owns a data directory, and decides who gets the files when root restores a backup. */
import { readFile, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isRoot, type Owner, ownerAt } from '../data-directory/index.ts';
import type { RecordedOwner } from './manifest.ts';

async function users(): Promise<RecordedOwner[]> {
  const lines = (await readFile('/etc/passwd', 'utf8').catch(() => '')).split('\n');
  return lines.flatMap((line) => {
    const [name, , uid, gid] = line.split(':');
    return gid === undefined ? [] : [{ name, uid: Number(uid), gid: Number(gid) }];
  });
}

export async function readOwner(directory: string): Promise<RecordedOwner> {
  const { uid, gid } = await stat(directory);
  return { uid, gid, name: (await users()).find((user) => user.uid === uid)?.name };
}

/** Finds the recorded owner by name. On another machine the same id may be a user who must not get the key. */
async function sameUser(recorded: RecordedOwner): Promise<Owner | undefined> {
  const all = await users();
  if (recorded.name !== undefined) return all.find(({ name }) => name === recorded.name);
  return all.some(({ uid }) => uid === recorded.uid) ? undefined : recorded;
}

/** Picks the first of these that isn't root: the directory's owner, its parent's, and the owner in the backup. */
export async function ownerFor(
  directory: string,
  recorded: RecordedOwner | undefined,
): Promise<Owner | undefined> {
  if (!isRoot()) return undefined;
  return (
    (await ownerAt(directory)) ?? (await ownerAt(dirname(directory))) ?? (recorded && sameUser(recorded))
  );
}
