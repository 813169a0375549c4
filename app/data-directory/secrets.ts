/** Reads and writes the secret files of a data directory: `identity`, `key` and `keyring`. */
import { randomBytes } from 'node:crypto';
import { type FileHandle, open, readFile, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { DecodeError, messageOf, SetupError } from '../../runtime/index.ts';
import {
  decodeKeyring,
  encodeKeyring,
  entryOf,
  type Keyring,
  newIdentity,
  newKeyring,
} from '../../topology/index.ts';
import { parseKey } from '../settings/index.ts';

const OWNER_ONLY = 0o600;
const CHECKSUM_BYTES = 4;

export async function readIfThere(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw new SetupError(`can't read ${path} (${messageOf(error)}): run oigy as the user who owns it`);
  }
}

async function synced(
  path: string,
  flags: string,
  fill?: (file: FileHandle) => Promise<void>,
): Promise<void> {
  const file = await open(path, flags, OWNER_ONLY);
  try {
    await fill?.(file);
    await file.sync();
  } finally {
    await file.close();
  }
}

/** Writes a file that only its owner can read. After a power cut it is either whole or as it was before. */
export async function writePrivate(directory: string, name: string, contents: Buffer): Promise<void> {
  const path = join(directory, name);
  try {
    const { uid, gid } = await stat(directory);
    await rm(`${path}.new`, { force: true });
    await synced(`${path}.new`, 'wx', async (file) => {
      // What root writes into a service's directory must stay readable for that service.
      if (process.getuid?.() === 0 && uid !== 0) await file.chown(uid, gid).catch(() => {});
      await file.writeFile(contents);
    });
    await rename(`${path}.new`, path);
    await synced(directory, 'r');
  } catch (error) {
    throw new SetupError(`can't write ${path} (${messageOf(error)}): make its directory writable`);
  }
}

export function readIdentity(directory: string): Promise<Buffer | undefined> {
  return readIfThere(join(directory, 'identity'));
}

/** Loads the broker's libp2p key, or makes one at the first start. */
export async function loadIdentity(directory: string): Promise<Buffer> {
  const kept = await readIdentity(directory);
  if (kept !== undefined) return kept;
  const identity = await newIdentity();
  await writePrivate(directory, 'identity', identity);
  return identity;
}

export async function readKey(directory: string): Promise<Buffer | undefined> {
  const path = join(directory, 'key');
  const kept = await readIfThere(path);
  try {
    return kept && parseKey(kept.toString());
  } catch {
    throw new SetupError(`${path} doesn't hold 64 hex digits: set OIGY_KEY to the federation's key`);
  }
}

export function withChecksum(contents: Buffer): Buffer {
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32LE(crc32(contents));
  return Buffer.concat([contents, checksum]);
}

export function withoutChecksum(file: Buffer): Buffer {
  const contents = file.subarray(0, -CHECKSUM_BYTES);
  if (!withChecksum(contents).equals(file)) throw new DecodeError('its checksum is wrong');
  return contents;
}

export async function readSavedRing(directory: string): Promise<Keyring | undefined> {
  const path = join(directory, 'keyring');
  const kept = await readIfThere(path);
  try {
    return kept && decodeKeyring(withoutChecksum(kept));
  } catch (error) {
    throw new SetupError(`${path} is damaged (${messageOf(error)}): remove it, and other brokers restore it`);
  }
}

/**
 * Reads the keyring for the given key, or else for the one in the file `key`. A key that has been replaced selects
 * the ring that replaced it, so that an old OIGY_KEY in a unit file can't undo a rotation.
 */
export async function readKeyring(
  directory: string,
  given: Buffer | undefined,
): Promise<Keyring | undefined> {
  const key = given ?? (await readKey(directory));
  if (key === undefined) return undefined;
  const saved = await readSavedRing(directory);
  return saved !== undefined && entryOf(saved, key) !== undefined ? saved : newKeyring(key);
}

/** Writes `keyring` before `key`. After a crash between the two, the old key still selects the new ring. */
export async function saveKeyring(directory: string, ring: Keyring): Promise<void> {
  const files = {
    keyring: withChecksum(encodeKeyring(ring)),
    key: Buffer.from(`${ring[0].key.toString('hex')}\n`),
  };
  for (const [name, contents] of Object.entries(files)) {
    const kept = await readIfThere(join(directory, name));
    if (!kept?.equals(contents)) await writePrivate(directory, name, contents);
  }
}

/** As `readKeyring`, but makes a new ring if there is none, and saves the ring for the next start. */
export async function loadKeyring(
  directory: string,
  given: Buffer | undefined,
): Promise<{ readonly ring: Keyring; readonly isNew: boolean }> {
  const kept = await readKeyring(directory, given);
  const ring = kept ?? newKeyring(randomBytes(32));
  await saveKeyring(directory, ring);
  return { ring, isNew: kept === undefined };
}
