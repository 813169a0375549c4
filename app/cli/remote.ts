/** The commands that act on a running broker, through its HTTP API. */
import { type IncomingMessage, type RequestOptions, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { type Address, formatAddress, isWildcard, LOOPBACK, type Settings } from '../settings/index.ts';
import { printable, say } from './terminal.ts';

const PATIENCE_MS = 90_000;

function parsed(body: string): Record<string, unknown> {
  try {
    return { ...(JSON.parse(body) as object) };
  } catch {
    return {};
  }
}

async function send(settings: Settings, target: Address, options: RequestOptions): Promise<IncomingMessage> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const socket =
    settings.https && (await (await import('./trust.ts')).connectSecurely(settings, target, signal));
  const way = socket === undefined ? { agent: false } : { createConnection: () => socket };
  return new Promise((resolve, reject) => {
    request({ ...target, ...options, ...way, signal }, resolve)
      .on('error', reject)
      .end();
  });
}

async function call(settings: Settings, method: string, path: string): Promise<Record<string, unknown>> {
  const { http, https, user = 'guest', password = 'guest' } = settings;
  const { host, port } = https ?? http;
  const target = { host: isWildcard(host) ? LOOPBACK : host, port };
  const address = formatAddress(target);
  const flag = https === undefined ? '--http' : '--https';
  const response = await send(settings, target, { method, path, auth: `${user}:${password}` }).catch(
    (error: unknown) => {
      if (error instanceof SetupError) throw error;
      throw new SetupError(`no HTTP API answers at ${address} (${messageOf(error)}): check ${flag}`);
    },
  );
  const body = parsed(await text(response));
  const status = response.statusCode ?? 0;
  if (status < 300) return body;
  if (status === 401)
    throw new SetupError(`${address} refused the login of ${user}: set OIGY_USER and OIGY_PASSWORD`);
  throw new SetupError(
    typeof body.reason === 'string' ? body.reason : `${address} answered ${status}: check ${flag}`,
  );
}

export async function drain(settings: Settings): Promise<void> {
  const { name } = await call(settings, 'PUT', '/api/drain');
  if (typeof name !== 'string') throw new SetupError('what answered is not an oigy broker: check --http');
  say(`${printable(name)} is drained, and takes no exchanges or queues from others until it restarts.`);
}

export async function forget(settings: Settings, name: string): Promise<void> {
  await call(settings, 'DELETE', `/api/nodes/${encodeURIComponent(name)}`);
  say(`${printable(name)} is no longer a member of the federation.`);
}
