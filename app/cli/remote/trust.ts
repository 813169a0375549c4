/** Decides which certificates a command accepts from a broker's TLS ports, and makes such connections. */
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { type ConnectionOptions, connect, rootCertificates, type TLSSocket } from 'node:tls';
import { fileText } from '../../../runtime/file-text/index.ts';
import { dialOptions, failure, SetupError } from '../../../runtime/index.ts';
import { inForce, readKept, rootCertificate, savedRoot } from '../../authority/index.ts';
import { type Address, formatAddress, isWildcard, type Settings } from '../../settings/index.ts';
import { readKeyring } from '../../data-directory/index.ts';

interface Pem {
  readonly text: string;
  readonly first: X509Certificate;
}

async function readPem(flag: string, path: string | undefined): Promise<Pem | undefined> {
  if (path === undefined) return undefined;
  return readFile(path)
    .then(fileText)
    .then((text) => ({ text, first: new X509Certificate(text) }))
    .catch(failure(`${flag} ${path} can't be read as a certificate`, 'check the file'));
}

/** The certificate of the federation's authority, as PEM, if that data directory has one. */
export async function federationAuthority(data: string): Promise<string | undefined> {
  const stored = await readKept(data);
  const ring = stored && (await readKeyring(data, undefined));
  const authority = ring && inForce(stored, ring);
  return authority && rootCertificate(data, authority);
}

/** Node's usual authorities. They must be listed, because giving Node any others replaces them. */
async function nodeAuthorities(): Promise<string[]> {
  const extra = await readFile(process.env.NODE_EXTRA_CA_CERTS ?? '', 'utf8').catch(() => undefined);
  return [...rootCertificates, ...(extra === undefined ? [] : [extra])];
}

/**
 * The authorities to trust, or undefined for Node's usual ones. A command that can read a broker's data directory also
 * trusts that federation's authority, and only that one for the local broker's port (0.0.0.0 in the settings).
 */
async function authorities(
  settings: Settings,
  configured: Address | undefined,
): Promise<string[] | undefined> {
  const given = await readPem('--tls-ca', settings['tls-ca']);
  const isOwnPort = isWildcard(configured?.host ?? '');
  const federation = await federationAuthority(settings.data).catch((error: unknown) => {
    if (isOwnPort && given === undefined) throw error;
    return undefined;
  });
  if (federation === undefined) return given && [given.text];
  // For a moment after the authority is replaced, the broker's certificate is still from the one before.
  if (isOwnPort) return [federation, await savedRoot(settings.data)];
  return [federation, ...(given === undefined ? await nodeAuthorities() : [given.text])];
}

/**
 * Resolves only once the certificate is checked, so that no password goes to an impostor. If the settings have
 * `tls-cert`, exactly that certificate is accepted, under whatever name the broker is dialled.
 */
export async function connectSecurely(
  settings: Settings,
  target: Address,
  signal: AbortSignal,
): Promise<TLSSocket> {
  const own = await readPem('--tls-cert', settings['tls-cert']);
  const ca = own === undefined ? await authorities(settings, settings.https) : undefined;
  const name = isIP(target.host) === 0 ? { servername: target.host } : {};
  const socket = connect({
    ...target,
    ...name,
    ...dialOptions(target.port, signal),
    ca,
    rejectUnauthorized: false,
  });
  try {
    await once(socket, 'secureConnect', { signal });
    const problem = certificateProblem(socket, own);
    if (problem === undefined) return socket;
    throw new SetupError(`the certificate of ${formatAddress(target)} ${problem}`);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** The checks of `connectSecurely` as TLS options, for amqplib, which makes its own connection. */
export async function trustOptions(
  settings: Settings,
  configured: Address | undefined,
): Promise<ConnectionOptions & { allowPartialTrustChain?: true }> {
  const own = await readPem('--tls-cert', settings['tls-cert']);
  if (own === undefined) return { ca: await authorities(settings, configured) };
  return {
    ca: own.first.toString(),
    allowPartialTrustChain: true,
    checkServerIdentity: (_, { raw }) =>
      raw.equals(own.first.raw) ? undefined : new Error('its certificate is not the one in tls-cert'),
  };
}

function certificateProblem(socket: TLSSocket, own: Pem | undefined): string | undefined {
  if (own === undefined ? socket.authorized : socket.getPeerX509Certificate()?.raw.equals(own.first.raw))
    return undefined;
  if (own !== undefined) return 'is not the one in tls-cert: check --https';
  return `is not trusted (${String(socket.authorizationError)}): give its authority as --tls-ca ("oigy ca" there prints it), and a name that it has as --https`;
}
