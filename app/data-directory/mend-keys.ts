/** `key` and `keyring` both hold the key in force, so a start can make either again from the other. */
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { type Log, SetupError } from '../../runtime/index.ts';
import { entryOf } from '../../topology/index.ts';
import { readIfThere, readKey, readSavedRing, saveKeyring, writePrivate } from './secrets.ts';

const DAMAGED = 'damaged';

/** A file that can't be read at all is the operator's to mend, and throws. */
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

/** A key that an operator has put there is another throughout. */
function isNearly(a: Buffer, b: Buffer): boolean {
  return a.filter((byte, index) => byte !== b[index]).length <= a.length / 4;
}

/** Returns the key in force if the ring that would tell it from a replaced one is gone. */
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
