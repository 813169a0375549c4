import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import { type Random, schema, type Scrypt, scryptInThreadPool } from '../../../runtime/index.ts';
import { BrokerError } from '../errors.ts';

const { bytes, oneOf, uint, union } = schema;

/** This is a stored format, so a new kind of hash must be added at the end. */
export const passwordHashCodec = union({
  scrypt: { cost: uint, blockSize: uint, parallelization: uint, salt: bytes, key: bytes },
  /** RabbitMQ's kind: one digest of the salt and the password. Such hashes only come from imports. */
  salted: { digest: oneOf('sha256', 'sha512', 'md5'), salt: bytes, key: bytes },
});
export type PasswordHash = schema.ValueOf<typeof passwordHashCodec>;
type ScryptSettings = Omit<Extract<PasswordHash, { type: 'scrypt' }>, 'type' | 'key'>;

export const DIGEST_BYTES = { sha256: 32, sha512: 64, md5: 16 };

/** These settings take 16 MiB for each hash, which a small device can spare. */
const SCRYPT = { cost: 2 ** 14, blockSize: 8, parallelization: 1 };
const SALT_BYTES = 16;
const KEY_BYTES = 32;
const MAX_REMEMBERED = 10_000;
const MAX_WAITING = 2048;

/** Whether an imported hash may be stored. With other scrypt settings, a check could take any time and memory. */
export function isUsable(hash: PasswordHash): boolean {
  if (hash.type === 'salted') return hash.key.length === DIGEST_BYTES[hash.digest];
  const names = Object.keys(SCRYPT) as (keyof typeof SCRYPT)[];
  const hasOurCost = names.every((name) => hash[name] === SCRYPT[name]);
  return hasOurCost && hash.salt.length === SALT_BYTES && hash.key.length === KEY_BYTES;
}

/** Hashes and verifies passwords. It computes one hash at a time, which leaves the thread pool to the disk. */
export class Passwords {
  /** Running and successful checks, oldest first, so that a repeated login costs no hash. No key reveals a password. */
  private readonly checks = new Map<string, Promise<boolean>>();
  private waiting = 0;
  private last: Promise<unknown> = Promise.resolve();
  private readonly secret: Buffer;

  constructor(
    private readonly random: Random,
    private readonly scrypt: Scrypt = scryptInThreadPool,
  ) {
    this.secret = random.bytes(KEY_BYTES);
  }

  async hash(password: string): Promise<PasswordHash> {
    const settings = { ...SCRYPT, salt: this.random.bytes(SALT_BYTES) };
    const hash = { type: 'scrypt' as const, ...settings, key: await this.derive(password, settings) };
    await this.remembered(password, hash, async () => true);
    return hash;
  }

  verify(password: string, hash: PasswordHash): Promise<boolean> {
    return this.remembered(password, hash, () => this.check(password, hash));
  }

  private async remembered(
    password: string,
    hash: PasswordHash,
    begin: () => Promise<boolean>,
  ): Promise<boolean> {
    const id = createHmac('sha256', this.secret).update(hash.key).update(password).digest('base64');
    const check = this.checks.get(id) ?? begin();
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
    return timingSafeEqual(await this.derive(password, hash).finally(() => this.waiting--), hash.key);
  }

  private derive(password: string, settings: ScryptSettings): Promise<Buffer> {
    const { salt, cost, blockSize, parallelization } = settings;
    const run = (): Promise<Buffer> =>
      this.scrypt(password, salt, KEY_BYTES, { cost, blockSize, parallelization });
    const key = this.last.then(run, run);
    this.last = key;
    return key;
  }
}
