/** Opens a tunnel through the HTTP proxy that the environment names. No error or log line has the proxy's login. */
import { EventEmitter } from 'node:events';
import type { ClientRequest } from 'node:http';
import type { Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { getProxyForUrl } from 'proxy-from-env';
import { dialOptions, isLoopback, messageOf, SetupError } from '../../../runtime/index.ts';
import { type Address, formatAddress } from '../../address.ts';

export interface Proxy {
  /** Without the login, since the library's debugging output prints the URL. */
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly variable: string;
}

/** The proxy for a WebSocket address, unless there is none or `NO_PROXY` covers the host. */
export function proxyFor({ scheme, host, port }: Address): Proxy | undefined {
  const web = scheme === 'wss' ? 'https' : 'http';
  const found = isLoopback(host) ? '' : getProxyForUrl(`${web}://${formatAddress({ host, port })}`);
  if (found === '') return undefined;
  const variable = `${web.toUpperCase()}_PROXY`;
  // The library puts the target's scheme before a bare HOST:PORT, which curl and others take for plain HTTP.
  const text = Object.values(process.env).includes(found) ? found : found.replace(/^https:/, 'http:');
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // A slash in the password would make its first part the port, and the rest a path.
  if (
    url === undefined ||
    !/^https?:$/.test(url.protocol) ||
    `${url.pathname}${url.search}${url.hash}`.includes('@')
  )
    throw new SetupError(
      `${variable} is not the URL of an HTTP proxy: write http://HOST:PORT, or http://USER:PASSWORD@HOST:PORT with special characters percent-encoded`,
    );
  const login = Buffer.from(`${unescape(url.username)}:${unescape(url.password)}`).toString('base64');
  const headers = url.username || url.password ? { 'Proxy-Authorization': `Basic ${login}` } : undefined;
  return { url: new URL(url.origin), headers: headers ?? {}, variable };
}

function refusal({ url, headers, variable }: Proxy, status: number, target: Address): string {
  const proxy = `the proxy ${url.host}`;
  const hasLogin = Object.keys(headers).length > 0;
  // Some proxies answer a wrong login with 401.
  if (status === 407 || status === 401)
    return hasLogin
      ? `${proxy} refuses the login in ${variable}: it must take Basic authentication with that user and password`
      : `${proxy} wants a login: set ${variable} to ${url.protocol}//USER:PASSWORD@${url.host}`;
  const to = formatAddress({ host: target.host, port: target.port });
  return status >= 500
    ? `${proxy} can't reach ${to} (HTTP ${status}): check the name, and that the broker runs`
    : `${proxy} refuses to connect to ${to} (HTTP ${status}): most allow only port 443. To go round it, add the host to NO_PROXY`;
}

/** Resolves with the socket to the proxy, which is paused. `signal` destroys it, also later. */
export async function tunnel(proxy: Proxy, target: Address, signal: AbortSignal): Promise<Socket> {
  const { url, headers, variable } = proxy;
  const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
  const agent = new HttpsProxyAgent(url, { headers, signal, noDelay: true, ...dialOptions(port, signal) });
  // The agent tells a request of the proxy's answer. The request itself is made later, on top of TLS.
  let status = 0;
  const request = new EventEmitter().on('proxyConnect', (answer) => {
    status = answer.statusCode;
  });
  const socket = await agent
    .connect(request as ClientRequest, { host: target.host, port: target.port, secureEndpoint: false })
    .catch((error: unknown) => {
      throw new SetupError(`can't use the proxy ${url.host} of ${variable} (${messageOf(error)})`);
    });
  if (status !== 200) throw new SetupError(refusal(proxy, status, target));
  return socket;
}
