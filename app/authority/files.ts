/** Reads and writes two files of a data directory: `authority`, with the secrets, and `ca.pem`, for clients. */
import { X509Certificate } from 'node:crypto';
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { type Log, messageOf, SetupError, schema } from '../../runtime/index.ts';
import type { Keyring } from '../../topology/index.ts';
import { readIfThere, withChecksum, withoutChecksum, writePrivate } from '../data-directory/index.ts';
import {
  type Authority,
  adopting,
  afterShutOuts,
  authorityCodec,
  fingerprint,
  newAuthority,
} from './authority.ts';
import { issue } from './issuer.ts';
import { keyOf } from './keys.ts';

const AUTHORITY_FILE = 'authority';
const ROOT_FILE = 'ca.pem';

/** `federation` has the fingerprints of the keyring, to tell when the broker is given another federation's key. */
const stored = schema.struct({ federation: schema.list(schema.text), authority: authorityCodec });
export type StoredAuthority = schema.ValueOf<typeof stored>;

class DamagedAuthority extends SetupError {}

export async function readKept(directory: string): Promise<StoredAuthority | undefined> {
  const path = join(directory, AUTHORITY_FILE);
  const file = await readIfThere(path);
  try {
    return file && schema.decode(stored, withoutChecksum(file));
  } catch (error) {
    throw new DamagedAuthority(
      `${path} is damaged (${messageOf(error)}): start the broker, and others restore it`,
    );
  }
}

/** As `readKept`, but renames a damaged file and goes on, because a broker must start all the same. */
export async function readOrSetAside(directory: string, log: Log): Promise<StoredAuthority | undefined> {
  try {
    return await readKept(directory);
  } catch (error) {
    if (!(error instanceof DamagedAuthority)) throw error;
    const file = join(directory, AUTHORITY_FILE);
    log.error(
      { file },
      'the certificate authority is damaged: it is set aside, and other brokers restore it',
    );
    await rename(file, `${file}.damaged`);
    return undefined;
  }
}

/** The stored authority, brought up to date. Undefined if it is another federation's, whose brokers know its secret. */
export function inForce(kept: StoredAuthority | undefined, ring: Keyring): Authority | undefined {
  const isOwn = kept !== undefined && ring.some(({ key }) => kept.federation.includes(fingerprint(key)));
  return isOwn ? afterShutOuts(kept.authority, ring) : undefined;
}

export function inForceOrNew(
  kept: StoredAuthority | undefined,
  ring: Keyring,
  options?: { readonly isFirst: boolean },
): Authority {
  return inForce(kept, ring) ?? adopting(newAuthority(ring, options), kept?.authority);
}

export async function saveAuthority(directory: string, authority: Authority, ring: Keyring): Promise<void> {
  const federation = ring.map(({ key }) => fingerprint(key));
  const file = withChecksum(schema.encode(stored, { federation, authority }));
  const kept = await readIfThere(join(directory, AUTHORITY_FILE));
  if (!kept?.equals(file)) await writePrivate(directory, AUTHORITY_FILE, file);
}

/** The text of `ca.pem`. A broker rewrites it only once its own certificate is from the new authority. */
export async function savedRoot(directory: string): Promise<string> {
  return (await readIfThere(join(directory, ROOT_FILE)))?.toString() ?? '';
}

async function savedRootOf(directory: string, { secrets: [secret] }: Authority): Promise<string | undefined> {
  try {
    const root = new X509Certificate(await savedRoot(directory));
    return root.checkPrivateKey(keyOf(secret)) && root.verify(root.publicKey) ? root.toString() : undefined;
  } catch {
    return undefined;
  }
}

/** The certificate that clients trust, as PEM. It is made again if `ca.pem` is missing, damaged or out of date. */
export async function rootCertificate(directory: string, authority: Authority): Promise<string> {
  return (await savedRootOf(directory, authority)) ?? issue({ kind: 'root', secret: authority.secrets[0] });
}

export async function saveRoot(directory: string, authority: Authority): Promise<void> {
  if ((await savedRootOf(directory, authority)) === undefined)
    await writePrivate(directory, ROOT_FILE, Buffer.from(await rootCertificate(directory, authority)));
}
