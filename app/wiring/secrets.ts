import { randomBytes } from 'node:crypto';
import { open, readFile, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { newIdentity } from '../../topology/index.ts';
import { parseKey } from '../settings/index.ts';

const OWNER_ONLY = 0o600;

async function readIfThere(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw new SetupError(`can't read ${path} (${messageOf(error)}): run oigy as the user who owns it`);
  }
}

async function sync(path: string, flags: string, contents?: Buffer): Promise<void> {
  const file = await open(path, flags, OWNER_ONLY);
  try {
    if (contents !== undefined) await file.writeFile(contents);
    await file.sync();
  } finally {
    await file.close();
  }
}

/** After a power cut the file is there whole, or as it was before. */
async function writePrivate(directory: string, name: string, contents: Buffer): Promise<void> {
  const path = join(directory, name);
  try {
    await sync(`${path}.new`, 'w', contents);
    await rename(`${path}.new`, path);
    await sync(directory, 'r');
  } catch (error) {
    throw new SetupError(`can't write ${path} (${messageOf(error)}): make it writable, or change --data`);
  }
}

/** The broker's libp2p key, made at the first start. */
export async function loadIdentity(directory: string): Promise<Buffer> {
  const kept = await readIfThere(join(directory, 'identity'));
  if (kept !== undefined) return kept;
  const identity = await newIdentity();
  await writePrivate(directory, 'identity', identity);
  return identity;
}

/** The federation key: the given one, else the one kept, else a new one. It is kept for the next start. */
export async function loadKey(
  directory: string,
  given: Buffer | undefined,
): Promise<{ readonly key: Buffer; readonly isNew: boolean }> {
  const path = join(directory, 'key');
  const kept = (await readIfThere(path))?.toString();
  if (given === undefined && kept !== undefined) {
    try {
      return { key: parseKey(kept), isNew: false };
    } catch {
      throw new SetupError(`${path} doesn't hold 64 hex digits: set OIGY_KEY to the federation's key`);
    }
  }
  const key = given ?? randomBytes(32);
  const line = `${key.toString('hex')}\n`;
  if (line !== kept) await writePrivate(directory, 'key', Buffer.from(line));
  return { key, isNew: given === undefined };
}
