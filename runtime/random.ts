import { randomBytes } from 'node:crypto';

/** A source of randomness. It is passed in, so that the simulator can replay a run from its seed. */
export interface Random {
  /** Uniform in [0, 1), with 53 random bits. */
  float(): number;
  /** Uniform in [0, bound), for a bound up to 2^53. */
  below(bound: number): number;
  bytes(length: number): Buffer;
}

function fromWords(word: () => number, bytes: (length: number) => Buffer): Random {
  const float = (): number => ((word() >>> 5) * 2 ** 26 + (word() >>> 6)) / 2 ** 53;
  return { float, below: (bound) => Math.floor(float() * bound), bytes };
}

/** Cryptographically strong, and fresh after a snapshot or a restored disk. */
export const realRandom: Random = fromWords(() => randomBytes(4).readUInt32BE(0), randomBytes);

/** The same seed gives the same sequence (the sfc32 generator). Not for secrets. */
export function seededRandom(seed: number): Random {
  let a = 0x9e3779b9;
  let b = seed | 0;
  let c = Math.floor(seed / 2 ** 32) | 0;
  let count = 1;
  const word = (): number => {
    const result = (a + b + count++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + result) | 0;
    return result >>> 0;
  };
  // Neighbouring seeds start alike until the state has mixed.
  for (let round = 0; round < 16; round++) word();
  return fromWords(word, (length) => Buffer.from(Array.from({ length }, () => word() & 0xff)));
}
