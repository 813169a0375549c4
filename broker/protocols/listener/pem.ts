/** Reads and checks the PEM files for TLS, so that a bad file is reported before any client meets it. */
import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { messageOf, SetupError } from '../../../runtime/index.ts';

interface OwnFiles {
  /** The broker's certificate, then any intermediate ones. */
  readonly cert: string;
  readonly key: string;
}

/** In place of those files, a certificate that the broker has issued itself: its chain and its key, as one text. */
interface Issued {
  readonly issued: { readonly pem: string };
}

export type CertificateFiles = (OwnFiles | Issued) & {
  /** The authorities that sign clients' certificates. */
  readonly ca: string | undefined;
};

export interface Credentials {
  readonly context: SecureContextOptions;
  readonly certificate: X509Certificate;
}

type Chain = [X509Certificate, ...X509Certificate[]];

const LARGEST_FILE_BYTES = 1024 * 1024;
/** This also matches a block that is cut off, as in a half-written file, so that it is reported and not skipped. */
const CERTIFICATE_BLOCK = /-----BEGIN CERTIFICATE-----[^-]*(?:-----END CERTIFICATE-----)?/g;
const REMEDIES: Readonly<Record<string, string>> = {
  ENOENT: 'is missing: check the path',
  EACCES: 'is not readable by this user: change its owner or its mode',
};

/** `source` is how an error names the file. */
async function readText(source: string, path: string): Promise<string> {
  try {
    const found = await stat(path);
    if (!found.isFile()) throw new Error('it is not a file');
    if (found.size > LARGEST_FILE_BYTES) throw new Error('it is over 1 MB');
    return await readFile(path, 'utf8');
  } catch (error) {
    const remedy = REMEDIES[(error as NodeJS.ErrnoException).code ?? ''];
    throw new SetupError(`${source} ${remedy ?? `can't be read (${messageOf(error)}): check the path`}`);
  }
}

async function readCertificates(flag: string, path: string): Promise<Chain> {
  const source = `${flag} ${path}`;
  const [first, ...rest] = (await readText(source, path)).match(CERTIFICATE_BLOCK) ?? [];
  if (first === undefined)
    throw new SetupError(`${source} holds no certificate: give a PEM file, which has "BEGIN CERTIFICATE"`);
  try {
    return [new X509Certificate(first), ...rest.map((block) => new X509Certificate(block))];
  } catch {
    throw new SetupError(`${source} holds a damaged certificate: copy the file again`);
  }
}

async function readKey(path: string): Promise<KeyObject> {
  const source = `--tls-key ${path}`;
  const text = await readText(source, path);
  if (/BEGIN ENCRYPTED|,ENCRYPTED/.test(text))
    throw new SetupError(`${source} has a passphrase: give the key without one`);
  try {
    return createPrivateKey(text);
  } catch {
    throw new SetupError(`${source} holds no private key: give a PEM file, which has "PRIVATE KEY"`);
  }
}

async function readOwnFiles(files: OwnFiles): Promise<Credentials> {
  const chain = await readCertificates('--tls-cert', files.cert);
  const key = await readKey(files.key);
  const [certificate] = chain;
  if (!certificate.checkPrivateKey(key))
    throw new SetupError(
      `--tls-key ${files.key} is not the key of the first certificate in ${files.cert}: give a pair that belongs together`,
    );
  const context = { cert: chain.join(''), key: key.export({ type: 'pkcs8', format: 'pem' }) };
  try {
    createSecureContext(context);
  } catch (error) {
    throw new SetupError(
      `--tls-cert ${files.cert} can't be used (${messageOf(error)}): get another certificate`,
    );
  }
  return { context, certificate };
}

export async function readIdentity(files: CertificateFiles): Promise<Credentials> {
  if (!('issued' in files)) return readOwnFiles(files);
  const { pem } = files.issued;
  return { context: { cert: pem, key: pem }, certificate: new X509Certificate(pem) };
}

export async function readCredentials(files: CertificateFiles): Promise<Credentials> {
  const { context, certificate } = await readIdentity(files);
  const ca = files.ca === undefined ? [] : (await readCertificates('--tls-ca', files.ca)).map(String);
  return { context: { ...context, ca, minVersion: 'TLSv1.2' }, certificate };
}
