/** Makes X.509 certificates. Call it through issuer.ts, which keeps the libraries out of the broker's thread. */
import {
  createHash,
  createPublicKey,
  generateKeyPairSync,
  type KeyObject,
  randomBytes,
  sign,
} from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { fingerprint } from './authority.ts';
import { keyOf } from './keys.ts';
import { ALWAYS, FOR_EVER } from './validity.ts';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

interface BrokerJob {
  readonly kind: 'broker';
  /** The authority's secrets, the one in force first. */
  readonly secrets: readonly Uint8Array[];
  readonly name: string;
  readonly hosts: readonly string[];
  readonly end: Date;
}

export type Job = BrokerJob | { readonly kind: 'root'; readonly secret: Uint8Array };

interface Party {
  readonly name: string;
  readonly key: KeyObject;
}

interface Order {
  readonly subject: Party;
  readonly issuer: Party;
  readonly serialNumber: string;
  readonly notAfter: Date;
  readonly extensions: readonly x509.Extension[];
  /** Gives the issuer's signature, as r and s. Default: Node's. */
  readonly signed?: (bytes: Uint8Array) => Uint8Array;
}

/** The authority that a secret stands for. Each has its own name, so that a client can trust several at once. */
function partyOf(secret: Uint8Array): Party {
  return { name: `oigy authority ${fingerprint(secret).slice(0, 12)}`, key: keyOf(secret) };
}

function publicKeyOf({ key }: Party): Buffer {
  return createPublicKey(key).export({ type: 'spki', format: 'der' });
}

function keyIdOf(party: Party): string {
  return createHash('sha256').update(publicKeyOf(party)).digest('hex').slice(0, 40);
}

function nameOf({ name }: Party): x509.Name {
  return new x509.Name([{ CN: [{ utf8String: name }] }]);
}

async function certify({ subject, issuer, extensions, signed, ...rest }: Order): Promise<string> {
  const signer = signed ?? ((bytes) => sign('sha256', bytes, { key: issuer.key, dsaEncoding: 'ieee-p1363' }));
  // The library asks its WebCrypto provider for the signature alone.
  const provider = {
    subtle: { sign: (_how: unknown, _key: unknown, bytes: ArrayBuffer) => signer(new Uint8Array(bytes)) },
  };
  const certificate = await x509.X509CertificateGenerator.create(
    {
      ...rest,
      subject: nameOf(subject),
      issuer: nameOf(issuer),
      notBefore: ALWAYS,
      publicKey: new Uint8Array(publicKeyOf(subject)),
      signingKey: { algorithm: ALGORITHM } as never,
      extensions: [
        ...extensions,
        // Authorities are limited to servers too, so that nothing they sign passes as a client's certificate, which is
        // a login.
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectKeyIdentifierExtension(keyIdOf(subject)),
        new x509.AuthorityKeyIdentifierExtension(keyIdOf(issuer)),
      ],
    },
    provider as never,
  );
  return `${certificate.toString('pem')}\n`;
}

function authorityOrder(subject: Party, issuer: Party, serialNumber: string): Order {
  const extensions = [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ];
  return { subject, issuer, serialNumber, notAfter: FOR_EVER, extensions };
}

function newSerialNumber(): string {
  return randomBytes(16).toString('hex');
}

/**
 * Makes the root certificate, as PEM. Its signature is deterministic (RFC 6979, which Node lacks), so that every broker
 * makes the same bytes.
 */
async function issueRoot(secret: Uint8Array): Promise<string> {
  const { p256 } = await import('@noble/curves/nist.js');
  const root = partyOf(secret);
  const scalar = Buffer.from(root.key.export({ format: 'jwk' }).d as string, 'base64url');
  return certify({
    ...authorityOrder(root, root, fingerprint(secret)),
    signed: (bytes) => p256.sign(bytes, scalar),
  });
}

/**
 * A broker's certificate, its chain and its new private key, as PEM. In the chain each former authority certifies
 * the next, so a client that trusts any one of them finds a path.
 */
async function issueForBroker({ secrets, name, hosts, end }: BrokerJob): Promise<string> {
  const parties = secrets.map(partyOf);
  const { privateKey: key } = generateKeyPairSync('ec', { namedCurve: ALGORITHM.namedCurve });
  const own: Order = {
    subject: { name, key },
    issuer: parties[0] as Party,
    serialNumber: newSerialNumber(),
    notAfter: end,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.SubjectAlternativeNameExtension(
        hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
      ),
    ],
  };
  const chain = parties
    .slice(1)
    .map((issuer, at) => authorityOrder(parties[at] as Party, issuer, newSerialNumber()));
  const certificates = await Promise.all([own, ...chain].map(certify));
  return [...certificates, key.export({ type: 'pkcs8', format: 'pem' })].join('');
}

export function perform(job: Job): Promise<string> {
  return job.kind === 'root' ? issueRoot(job.secret) : issueForBroker(job);
}
