/** Converts password hashes to and from the form that they have in RabbitMQ's definitions files. */
import { DecodeError, schema } from '../../../runtime/index.ts';
import { invalid, unless } from '../errors.ts';
import type { PortableHash } from './types.ts';
import { DIGEST_BYTES, isUsable, type PasswordHash, passwordHashCodec } from './passwords.ts';

const OWN = 'oigy_scrypt';
const RABBITMQ = 'rabbit_password_hashing_';
const RABBITMQ_SALT_BYTES = 4;

const decoded = (bytes: Buffer): PasswordHash | undefined =>
  unless([DecodeError], () => schema.decode(passwordHashCodec, bytes));

export function toPortable(stored: Buffer | undefined): PortableHash {
  if (stored === undefined) return { algorithm: `${RABBITMQ}sha256`, base64: '' };
  const hash = decoded(stored);
  if (hash?.type !== 'salted') return { algorithm: OWN, base64: stored.toString('base64') };
  const base64 = Buffer.concat([hash.salt, hash.key]).toString('base64');
  return { algorithm: RABBITMQ + hash.digest, base64 };
}

/** Undefined for the empty hash, which is that of a user who has no password. */
export function fromPortable({ algorithm, base64 }: PortableHash): PasswordHash | undefined {
  if (base64 === '') return undefined;
  const digests = Object.keys(DIGEST_BYTES) as (keyof typeof DIGEST_BYTES)[];
  const digest = digests.find((each) => algorithm === RABBITMQ + each);
  if (digest === undefined && algorithm !== OWN)
    throw invalid(`the hashing algorithm '${algorithm}' is unknown`);
  const bytes = Buffer.from(base64, 'base64');
  const [salt, key] = [bytes.subarray(0, RABBITMQ_SALT_BYTES), bytes.subarray(RABBITMQ_SALT_BYTES)];
  const hash = digest === undefined ? decoded(bytes) : ({ type: 'salted', digest, salt, key } as const);
  if (hash !== undefined && isUsable(hash)) return hash;
  throw invalid(`the password hash is not one of ${algorithm}, in base64`);
}
