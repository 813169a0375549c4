/** Reads and prints the network addresses in settings and flags, in their HOST:PORT form, or as WebSocket URLs for links. */
import { isIP, SocketAddress } from 'node:net';
import { domainToASCII } from 'node:url';
import { BadValue } from '../../runtime/units/index.ts';

export interface Address {
  readonly host: string;
  readonly port: number;
  /** Only the address of a link over WebSockets has these. */
  readonly scheme?: 'ws' | 'wss';
  readonly path?: string;
}

export const LOOPBACK = '127.0.0.1';
const HOST_NAME = /^(?![\d.]+$)[a-z\d_][a-z\d_.-]{0,252}$/i;
const URL_PARTS = /^([a-z]+):\/\/([^/]*)(.*)$/is;
const PATH = /^[\w.~/-]{0,200}$/;
const WEB_PORTS = { ws: 80, wss: 443 };
const CERTIFIED_NAME = /^(?![\d.]+$)(?=.{1,253}$)(\*\.)?[a-z\d_-]{1,63}(\.[a-z\d_-]{1,63})*$/;

/** Looks for two colons first, since Node's own test has a pattern that takes a short command 4 ms to compile. */
const isIPv6 = (text: string): boolean => text.indexOf(':') !== text.lastIndexOf(':') && isIP(text) === 6;

export function formatAddress({ host, port, scheme, path = '' }: Address): string {
  const authority = isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
  return scheme === undefined ? authority : `${scheme}://${authority}${path}`;
}

export function isWildcard(host: string): boolean {
  return host === '0.0.0.0' || host === '::';
}

/** The address at which a program on this machine reaches a listener: loopback, if that listens everywhere. */
export function dialled(listener: Address): Address {
  return isWildcard(listener.host) ? { ...listener, host: LOOPBACK } : listener;
}

/** A host as a certificate spells it. Undefined if the text is neither an address nor a name that DNS could have. */
export function certifiedHost(text: string): string | undefined {
  const host = text.replace(/^\[(.*)\]$/, '$1');
  if (isIP(host) !== 0) {
    const { address } = new SocketAddress({
      address: host.replace(/%.*/, ''),
      family: isIPv6(host) ? 'ipv6' : 'ipv4',
    });
    return isWildcard(address) ? undefined : address.replace(/^::(ffff:)?(?=\d+\.)/, '');
  }
  // `domainToASCII` would cut a URL at its first delimiter and accept the rest, so those are refused first.
  const name = /[/?#\\]/.test(host) ? '' : domainToASCII(host).replace(/\.$/, '');
  return CERTIFIED_NAME.test(name) ? name : undefined;
}

function split(text: string): [host: string, port: string | undefined] {
  if (/^\d+$/.test(text)) return [LOOPBACK, text];
  if (isIPv6(text)) return [text, undefined];
  const parts = /^\[(.+)\](?::(.*))?$/.exec(text) ?? /^([^:]*):([^:]*)$/.exec(text);
  return parts === null ? [text, undefined] : [parts[1] as string, parts[2]];
}

/** An address to listen on: HOST:PORT, a host alone, or a port alone on loopback. */
export function parseLocalAddress(text: string, usualPort: number): Address {
  const [host, port = String(usualPort)] = split(text);
  if (host === '' || host === '*')
    throw new BadValue(`has no host: write ${LOOPBACK}:${port} for this machine, or 0.0.0.0:${port} for all`);
  if (isIP(host) === 0 && !HOST_NAME.test(host))
    throw new BadValue(`is not an address: write HOST:PORT, such as ${LOOPBACK}:${usualPort}`);
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65535)
    throw new BadValue('has a bad port: write a number up to 65535');
  return { host: host.toLowerCase(), port: Number(port) };
}

/** An address to dial. Unlike one to listen on, it needs a real host and port. */
export function parseRemoteAddress(text: string, usualPort: number): Address {
  const address = parseLocalAddress(text, usualPort);
  if (isWildcard(address.host) || address.port === 0)
    throw new BadValue("can't be dialled: write a real host and port");
  return address;
}

/** The address of a link's port: what `parse` takes, or ws[s]://HOST[:PORT][/PATH]. */
export function parseLinkAddress(text: string, usualPort: number, parse = parseRemoteAddress): Address {
  const [, written, authority = '', path = ''] = URL_PARTS.exec(text) ?? [];
  const scheme = written?.toLowerCase();
  if (scheme === undefined) return parse(text, usualPort);
  if (scheme !== 'ws' && scheme !== 'wss')
    throw new BadValue('has a scheme that links lack: write HOST:PORT, wss://HOST or ws://HOST');
  if (!PATH.test(path))
    throw new BadValue('has a bad path: write up to 200 letters, digits and signs among / . _ ~ -');
  return { ...parse(authority, WEB_PORTS[scheme]), scheme, ...(path.length > 1 && { path }) };
}
