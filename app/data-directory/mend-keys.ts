/** Repairs `key` and `keyring` at a start. Both files hold the key in force, so either can be made from the other. */
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { type Log, SetupError } from '../../runtime/index.ts';
import { entryOf } from '../../topology/index.ts';
import { readIfThere, readKey, readSavedRing, saveKeyring, writePrivate } from './secrets.ts';

const DAMAGED = 'damaged';

/** Returns `DAMAGED` if the contents are bad. A file that can't be read at all throws, for the operator to fix. */
async function readOrDamaged<Value>(
  directory: string,
  name: string,
  read: (directory: string) => Promise<Value>,
): Promise<Value | typeof DAMAGED> {
  await readIfThere(join(directory, name));
  return read(directory).catch((error: unknown) => {
    if (error instanceof SetupError) return DAMAGED;
    throw error;
  });
}

/** Tells a damaged key from one that an operator put there on purpose, which differs in nearly every byte. */
function isNearly(a: Buffer, b: Buffer): boolean {
  return a.filter((byte, index) => byte !== b[index]).length <= a.length / 4;
}

/**
 * Sets a damaged file aside. If that was the keyring, resolves with the key from `key`. It then outranks OIGY_KEY,
 * which without the ring can't be told from a replaced key.
 */
export async function mendKeys(directory: string, log: Log): Promise<Buffer | undefined> {
  const key = await readOrDamaged(directory, 'key', readKey);
  const ring = await readOrDamaged(directory, 'keyring', readSavedRing);
  if (key === undefined || ring === undefined) return undefined;
  const report = (file: string): void =>
    log.error({ file }, 'a file of keys is damaged: it is set aside, and made again from the other');
  if (ring === DAMAGED) {
    if (key === DAMAGED) return undefined;
    report('keyring');
    await rename(join(directory, 'keyring'), join(directory, 'keyring.damaged'));
    return key;
  }
  if (key === DAMAGED || (entryOf(ring, key) === undefined && isNearly(key, ring[0].key))) {
    report('key');
    await writePrivate(directory, 'key.damaged', (await readIfThere(join(directory, 'key'))) as Buffer);
    await saveKeyring(directory, ring);
  }
  return undefined;
}
