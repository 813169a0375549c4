import { createHmac, scrypt, timingSafeEqual } from 'node:crypto';
import { type Random, schema } from '../../../runtime/index.ts';
import { BrokerError } from '../api.ts';

const { bytes, uint, union } = schema;

/** A stored format: another kind of hash is a new variant, at the end. */
export const passwordHashCodec = union({
  scrypt: { cost: uint, blockSize: uint, parallelization: uint, salt: bytes, key: bytes },
});
export type PasswordHash = schema.ValueOf<typeof passwordHashCodec>;

/** 16 MiB for each hash, which a small device can spare. */
const SCRYPT = { cost: 2 ** 14, blockSize: 8, parallelization: 1 };
const SALT_BYTES = 16;
const KEY_BYTES = 32;
const MAX_REMEMBERED = 10_000;
const MAX_WAITING = 2048;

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
    if (this.waiting >= MAX_WAITING)
      throw new BrokerError('ACCESS_REFUSED', 'too many logins are waiting: try again later');
    this.waiting++;
    try {
      return timingSafeEqual(await this.derive(password, hash), hash.key);
    } finally {
      this.waiting--;
    }
  }

  private derive(password: string, settings: Omit<PasswordHash, 'type' | 'key'>): Promise<Buffer> {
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
