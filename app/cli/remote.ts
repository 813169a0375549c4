/** The commands that act on a running broker, through its HTTP API. */
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { formatAddress, isWildcard, LOOPBACK, type Settings } from '../settings/index.ts';
import { printable, say } from './terminal.ts';

const PATIENCE_MS = 90_000;

function parsed(body: string): Record<string, unknown> {
  try {
    return { ...(JSON.parse(body) as object) };
  } catch {
    return {};
  }
}

async function call(settings: Settings, method: string, path: string): Promise<Record<string, unknown>> {
  const { http, user = 'guest', password = 'guest' } = settings;
  const target = { host: isWildcard(http.host) ? LOOPBACK : http.host, port: http.port };
  const address = formatAddress(target);
  const options = { ...target, method, path, auth: `${user}:${password}`, agent: false };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ ...options, signal: AbortSignal.timeout(PATIENCE_MS) }, resolve)
      .on('error', reject)
      .end();
  }).catch((error: unknown) => {
    throw new SetupError(`no HTTP API answers at ${address} (${messageOf(error)}): check --http`);
  });
  const body = parsed(await text(response));
  const status = response.statusCode ?? 0;
  if (status < 300) return body;
  if (status === 401)
    throw new SetupError(`${address} refused the login of ${user}: set OIGY_USER and OIGY_PASSWORD`);
  throw new SetupError(
    typeof body.reason === 'string' ? body.reason : `${address} answered ${status}: check --http`,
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
