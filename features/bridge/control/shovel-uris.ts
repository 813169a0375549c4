/** Parses a shovel's URIs as RabbitMQ's own clients do. No refusal shows a URI, since it may hold a password. */
import { readFile, stat } from 'node:fs/promises';
import { isLoopback, messageOf } from '../../../runtime/index.ts';
import { MAX_CA_BYTES, refuse } from './limits.ts';

const URI =
  /^(amqps?):\/\/(?:([^:@/?#]*)(?::([^@/?#]*))?@)?(\[[^\]]*\]|[^:/?#]*)(?::(\d+))?(?:\/([^/?#]*))?(?:\?(.*))?$/is;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const DEFAULT_PORTS: readonly unknown[] = [undefined, '5672', '5671'];

export interface ShovelUri {
  readonly scheme: string;
  readonly user: string | undefined;
  readonly password: string | undefined;
  /** Empty for the broker that the shovel runs on. */
  readonly host: string;
  readonly port: string | undefined;
  readonly vhost: string;
  readonly query: URLSearchParams;
}

export function decoded(field: string, text: string | undefined): string | undefined {
  try {
    return text && decodeURIComponent(text);
  } catch {
    return refuse(`its ${field} has a % that encodes nothing`);
  }
}

export function parseUri(field: string, text: unknown, isAmqp10: boolean): ShovelUri {
  const parts = typeof text === 'string' ? URI.exec(text) : null;
  const hint = JSON.stringify(text).includes('encrypted') ? ', but encrypted' : '';
  if (parts === null) refuse(`its ${field} is no AMQP URI${hint}`);
  const [, scheme = '', name, secret, host = '', port, path, search] = parts;
  const query = new URLSearchParams(search);
  if (isAmqp10 && (path || host === '')) refuse(`over AMQP 1.0, its ${field} needs a host and takes no path`);
  if (!isAmqp10 && path === '')
    refuse(`its ${field} ends in /, which names the vhost "": write %2F for the vhost /`);
  const vhost = isAmqp10 ? /^vhost:(.+)/s.exec(query.get('hostname') ?? '')?.[1] : decoded(field, path);
  const login = query.get('sasl') === 'anon' ? [] : [name || undefined, secret];
  const [user, password] = login.map((each) => decoded(field, each));
  return { scheme: scheme.toLowerCase(), user, password, host, port, vhost: vhost ?? '/', query };
}

/** Rates how likely a URI means the shovel's own broker: 2 without a host, 1 for loopback's default port, else 0. */
export function nearnessOf({ host, port }: ShovelUri): number {
  if (host === '') return 2;
  return isLoopback(host.replace(/^\[|\]$/g, '').toLowerCase()) && DEFAULT_PORTS.includes(port) ? 1 : 0;
}

/** Converts the URI to a bridge's URL. Parameters that only tune the connection, such as `heartbeat`, are dropped. */
export function urlOf(
  field: string,
  { scheme, user, password = 'guest', host, port, vhost, query }: ShovelUri,
): string {
  const mechanisms = [...query.getAll('auth_mechanism'), ...query.getAll('sasl')];
  if (query.has('certfile') || (mechanisms.length > 0 && mechanisms.every((each) => each === 'external')))
    refuse(`its ${field} presents a client certificate, and a bridge has none`);
  if (![null, 'disable', host].includes(query.get('server_name_indication')))
    refuse(`its ${field} has a server_name_indication that isn't its host`);
  const login = user === undefined ? '' : `${encodeURIComponent(user)}:${encodeURIComponent(password)}@`;
  return `${scheme}://${login}${host}${port === undefined ? '' : `:${port}`}/${encodeURIComponent(vhost)}`;
}

/** Reads the files that the URIs name as `cacertfile`, and returns only the certificates in them, never a key. */
export async function authoritiesOf(field: string, uris: readonly ShovelUri[]): Promise<string | undefined> {
  const paths = new Set(
    uris.flatMap(({ scheme, query }) => (scheme === 'amqps' && query.get('cacertfile')) || []),
  );
  const certificates: string[] = [];
  for (const path of paths) {
    try {
      const { size } = await stat(path);
      if (size === 0 || size > MAX_CA_BYTES) throw new Error(`it must have 1 to ${MAX_CA_BYTES} bytes`);
      const found = (await readFile(path, 'latin1')).match(CERTIFICATE);
      if (found === null) throw new Error('it has no certificate');
      certificates.push(...found);
    } catch (error) {
      refuse(
        `the cacertfile of its ${field} must be at ${path} on this broker's machine too: ${messageOf(error)}`,
      );
    }
  }
  return paths.size === 0 ? undefined : `${certificates.join('\n')}\n`;
}
