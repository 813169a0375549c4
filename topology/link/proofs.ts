/** Checks the two things that the ends of a link must have in common: a federation key and a protocol version. */
import { createHmac, timingSafeEqual } from 'node:crypto';
import { DecodeError } from '../../runtime/index.ts';
import type { BrokerId } from '../mesh.ts';

export const NONCE_BYTES = 32;
const MAC_BYTES = 32;

export interface Versions {
  readonly oldestVersion: number;
  readonly newestVersion: number;
}

/** The versions of the link protocol that this program speaks. */
export const VERSIONS: Versions = { oldestVersion: 1, newestVersion: 2 };

/** The newest that both speak, if there is one. */
export function agreedVersion(a: Versions, b: Versions): number | undefined {
  const version = Math.min(a.newestVersion, b.newestVersion);
  return version >= Math.max(a.oldestVersion, b.oldestVersion) ? version : undefined;
}

interface End {
  readonly id: BrokerId;
  readonly nonce: Buffer;
}

/** The order of the ids keeps a proof from being reflected, or passed on to a third broker. */
function mac(key: Buffer, prover: End, verifier: End): Buffer {
  const hmac = createHmac('sha256', key).update(`oigy link\0${prover.id}\0${verifier.id}\0`);
  return hmac.update(prover.nonce).update(verifier.nonce).digest();
}

/** The HMAC proofs of one handshake. Each end proves every key that it would accept, and one in common is enough. */
export class Proofs {
  constructor(
    private readonly keys: readonly Buffer[],
    private readonly self: End,
    private readonly peer: End,
  ) {
    if (peer.nonce.length !== NONCE_BYTES) throw new DecodeError('a nonce has the wrong length');
  }

  own(): Buffer {
    return Buffer.concat(this.keys.map((key) => mac(key, this.self, this.peer)));
  }

  /** The first of the keys that the peer has proved. */
  provedBy(macs: Buffer): Buffer | undefined {
    const given = Array.from({ length: Math.floor(macs.length / MAC_BYTES) }, (_, index) =>
      macs.subarray(index * MAC_BYTES, (index + 1) * MAC_BYTES),
    );
    return this.keys.find((key) => {
      const right = mac(key, this.peer, this.self);
      return given.some((each) => timingSafeEqual(each, right));
    });
  }
}
