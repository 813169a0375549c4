/**
 * The federation's certificate authority as a small value that brokers exchange and merge. It is a list of secrets,
 * from which keys.ts and issue.ts derive the keys and certificates.
 */
import { createHash, createHmac, randomBytes } from 'node:crypto';
import { DecodeError, schema } from '../../runtime/index.ts';
import type { Keyring } from '../../topology/index.ts';
import { trustedTime } from './validity.ts';

const SECRET_BYTES = 32;
/** Each secret but the oldest adds a certificate to the chain, and Java's clients accept five intermediate ones. */
export const MOST_SECRETS = 6;
/** More than a keyring holds, so that no shut-out in the ring is ever acted on twice. */
const MOST_SHUT_OUTS = 64;

export interface Authority {
  /** When it was made. Of two that meet, the older stays in force, as more clients are likely to trust it. */
  readonly madeAtMs: number;
  /** The fingerprints of the keys that shut brokers out. Those brokers can't know the secret in force. */
  readonly shutOuts: readonly string[];
  /** The secret in force, then those that it replaced. Each certifies the one before it in this list. */
  readonly secrets: readonly [Buffer, ...Buffer[]];
}

const { bytes, list, struct, text, uint } = schema;
const fields = struct({ madeAtMs: uint, shutOuts: list(text), secrets: list(bytes) });

/** The format on disk, on links and in invitations. */
export const authorityCodec: schema.Codec<Authority> = {
  write: (out, authority) => fields.write(out, authority),
  read(input) {
    const { madeAtMs, shutOuts, secrets } = fields.read(input);
    const [first, ...others] = secrets.map((secret) => Buffer.from(secret));
    if (first === undefined || secrets.length > MOST_SECRETS || shutOuts.length > MOST_SHUT_OUTS)
      throw new DecodeError(`an authority has ${secrets.length} secrets and ${shutOuts.length} shut-outs`);
    if (secrets.some(({ length }) => length !== SECRET_BYTES))
      throw new DecodeError("an authority's secret has the wrong length");
    return { madeAtMs, shutOuts, secrets: [first, ...others] };
  },
};

export function fingerprint(secret: Uint8Array): string {
  return createHash('sha256').update('oigy fingerprint\0').update(secret).digest('hex').slice(0, 32);
}

/** The federation keys that were made to shut a broker out, the oldest first. */
function shutOutKeys(ring: Keyring): Buffer[] {
  return ring.flatMap(({ key, kept }) => (kept === undefined ? [] : [key])).reverse();
}

/**
 * Makes an authority. Its secret is random, not derived from the federation key: it has to outlast a key rotation,
 * after which the old key must be worthless. `isFirst` says that the federation is new, so this one wins any merge.
 */
export function newAuthority(ring: Keyring, { isFirst = false } = {}): Authority {
  return {
    madeAtMs: isFirst ? 0 : (trustedTime() ?? Number.MAX_SAFE_INTEGER),
    shutOuts: shutOutKeys(ring).map(fingerprint),
    secrets: [randomBytes(SECRET_BYTES)],
  };
}

/** Puts `next` in force, and keeps the secrets of `former`, so that the clients which trust those can still connect. */
export function adopting(next: Authority, former: Authority | undefined): Authority {
  const [inForce, ...earlier] = next.secrets;
  const lacking = former?.secrets.filter((secret) => !next.secrets.some((each) => each.equals(secret))) ?? [];
  return { ...next, secrets: [inForce, ...[...earlier, ...lacking].slice(0, MOST_SECRETS - 1)] };
}

/** Merges two brokers' authorities. Both get the same secret in force, whichever of them is `ours`. */
export function merged(ours: Authority, theirs: Authority): Authority {
  const order =
    ours.madeAtMs - theirs.madeAtMs ||
    theirs.shutOuts.length - ours.shutOuts.length ||
    ours.secrets[0].compare(theirs.secrets[0]);
  return order <= 0 ? adopting(ours, theirs) : adopting(theirs, ours);
}

/**
 * Replaces the secret once for each shut-out that it hasn't been replaced for. Every broker that stays works out the
 * same new one by itself. A broker that was shut out can't, as it lacks the key that did it.
 */
export function afterShutOuts(authority: Authority, ring: Keyring): Authority {
  return shutOutKeys(ring).reduce((former, key) => {
    if (former.shutOuts.includes(fingerprint(key))) return former;
    const secret = createHmac('sha256', key).update('oigy authority\0').update(former.secrets[0]).digest();
    const shutOuts = [...former.shutOuts, fingerprint(key)].slice(-MOST_SHUT_OUTS);
    return adopting({ ...former, shutOuts, secrets: [secret] }, former);
  }, authority);
}
