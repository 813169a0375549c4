import { createHash, createHmac, scrypt, timingSafeEqual } from 'node:crypto';
import { type Random, schema } from '../../../runtime/index.ts';
import { BrokerError } from '../errors.ts';

const { bytes, oneOf, uint, union } = schema;

/** A stored format: another kind of hash is a new variant, at the end. */
export const passwordHashCodec = union({
  scrypt: { cost: uint, blockSize: uint, parallelization: uint, salt: bytes, key: bytes },
  /** RabbitMQ's: one digest of the salt and the password. Only ever imported. */
  salted: { digest: oneOf('sha256', 'sha512', 'md5'), salt: bytes, key: bytes },
});
export type PasswordHash = schema.ValueOf<typeof passwordHashCodec>;
type ScryptSettings = Omit<Extract<PasswordHash, { type: 'scrypt' }>, 'type' | 'key'>;

export const DIGEST_BYTES = { sha256: 32, sha512: 64, md5: 16 };

/** 16 MiB for each hash, which a small device can spare. */
const SCRYPT = { cost: 2 ** 14, blockSize: 8, parallelization: 1 };
const SALT_BYTES = 16;
const KEY_BYTES = 32;
const MAX_REMEMBERED = 10_000;
const MAX_WAITING = 2048;

/** For a hash from outside: another cost could take any time and memory to check. */
export function isUsable(hash: PasswordHash): boolean {
  if (hash.type === 'salted') return hash.key.length === DIGEST_BYTES[hash.digest];
  const names = Object.keys(SCRYPT) as (keyof typeof SCRYPT)[];
  return (
    names.every((name) => hash[name] === SCRYPT[name]) &&
    hash.salt.length === SALT_BYTES &&
    hash.key.length === KEY_BYTES
  );
}

/** Hashes in the thread pool, one at a time: the disk's writes need the other threads. */
export class Passwords {
  /** Checks under way and checks that succeeded, oldest first, under a keyed digest of hash and password. */
  private readonly checks = new Map<string, Promise<boolean>>();
  private waiting = 0;
  private last: Promise<unknown> = Promise.resolve();
  private readonly secret: Buffer;

  constructor(private readonly random: Random) {
    this.secret = random.bytes(KEY_BYTES);
  }

  async hash(password: string): Promise<PasswordHash> {
    const settings = { ...SCRYPT, salt: this.random.bytes(SALT_BYTES) };
    return { type: 'scrypt', ...settings, key: await this.derive(password, settings) };
  }

  async verify(password: string, hash: PasswordHash): Promise<boolean> {
    const id = createHmac('sha256', this.secret).update(hash.key).update(password).digest('base64');
    const check = this.checks.get(id) ?? this.check(password, hash);
    this.checks.delete(id);
    this.checks.set(id, check);
    let matches = false;
    try {
      matches = await check;
      return matches;
    } finally {
      const [oldest = id] = this.checks.keys();
      if (!matches) this.checks.delete(id);
      else if (this.checks.size > MAX_REMEMBERED) this.checks.delete(oldest);
    }
  }

  private async check(password: string, hash: PasswordHash): Promise<boolean> {
    if (hash.type === 'salted')
      return timingSafeEqual(createHash(hash.digest).update(hash.salt).update(password).digest(), hash.key);
    if (this.waiting >= MAX_WAITING)
      throw new BrokerError('ACCESS_REFUSED', 'too many logins are waiting: try again later');
    this.waiting++;
    try {
      return timingSafeEqual(await this.derive(password, hash), hash.key);
    } finally {
      this.waiting--;
    }
  }

  private derive(password: string, settings: ScryptSettings): Promise<Buffer> {
    const { salt, cost, blockSize, parallelization } = settings;
    const run = (): Promise<Buffer> =>
      new Promise((resolve, reject) => {
        scrypt(password, salt, KEY_BYTES, { cost, blockSize, parallelization }, (error, key) =>
          error === null ? resolve(key) : reject(error),
        );
      });
    const key = this.last.then(run, run);
    this.last = key;
    return key;
  }
}
