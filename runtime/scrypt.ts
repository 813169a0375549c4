import { scrypt, type ScryptOptions } from 'node:crypto';
import { promisify } from 'node:util';

/** Derives a key from a password. */
export type Scrypt = (
  password: string,
  salt: Buffer,
  keyBytes: number,
  options: ScryptOptions,
) => Promise<Buffer>;

export const scryptInThreadPool: Scrypt = promisify<string, Buffer, number, ScryptOptions, Buffer>(scrypt);
