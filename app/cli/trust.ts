import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { type Address, formatAddress, type Settings } from '../settings/index.ts';

interface Pem {
  readonly text: string;
  readonly first: X509Certificate;
}

async function readPem(flag: string, path: string | undefined): Promise<Pem | undefined> {
  if (path === undefined) return undefined;
  try {
    const text = await readFile(path, 'utf8');
    return { text, first: new X509Certificate(text) };
  } catch (error) {
    throw new SetupError(
      `${flag} ${path} can't be read as a certificate (${messageOf(error)}): check the file`,
    );
  }
}

/**
 * Resolves only once the broker has proved who it is, so that no password goes to another. A command that has the
 * broker's own settings knows the very certificate, and may dial it by a name that the certificate doesn't have.
 */
export async function connectSecurely(
  settings: Settings,
  target: Address,
  signal: AbortSignal,
): Promise<TLSSocket> {
  const own = await readPem('--tls-cert', settings['tls-cert']);
  const ca = own === undefined ? await readPem('--tls-ca', settings['tls-ca']) : undefined;
  const name = isIP(target.host) === 0 ? { servername: target.host } : {};
  const socket = connect({ ...target, ...name, ca: ca?.text, rejectUnauthorized: false });
  try {
    await once(socket, 'secureConnect', { signal });
    const problem = own === undefined ? unsigned(socket) : notOwn(socket, own);
    if (problem === undefined) return socket;
    throw new SetupError(`the certificate of ${formatAddress(target)} ${problem}`);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** The same trust, for a library that makes its own connection. */
export async function trustOptions(
  settings: Settings,
): Promise<ConnectionOptions & { allowPartialTrustChain?: true }> {
  const own = await readPem('--tls-cert', settings['tls-cert']);
  if (own === undefined) return { ca: (await readPem('--tls-ca', settings['tls-ca']))?.text };
  return {
    ca: own.first.toString(),
    allowPartialTrustChain: true,
    checkServerIdentity: (_, { raw }) =>
      raw.equals(own.first.raw) ? undefined : new Error('its certificate is not the one in tls-cert'),
  };
}

function unsigned({ authorized, authorizationError }: TLSSocket): string | undefined {
  if (authorized) return undefined;
  return `is not trusted (${String(authorizationError)}): give its authority as --tls-ca, and a name that it has as --https`;
}

function notOwn(socket: TLSSocket, own: Pem): string | undefined {
  const isOwn = socket.getPeerX509Certificate()?.raw.equals(own.first.raw);
  return isOwn ? undefined : 'is not the one in tls-cert: check --https';
}
