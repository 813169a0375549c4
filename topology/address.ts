/** Parses and formats the addresses of links: HOST:PORT or ws[s]://HOST:PORT[/PATH], with an IPv6 host in brackets. */
import { BlockList, isIP, isIPv6 } from 'node:net';
import { SetupError } from '../runtime/index.ts';

export interface Address {
  readonly host: string;
  readonly port: number;
  /** Only a WebSocket address has these. */
  readonly scheme?: 'ws' | 'wss';
  readonly path?: string;
}

const HOST_AND_PORT = /^(?:\[([^\]]+)\]|([\w.-]+)):(\d{1,5})$/;
const WEB_SOCKET = /^(wss?):\/\/([^/]+)(\/[\w.~/-]*)?$/;

export function parseAddress(text: string): Address {
  const [, scheme, authority = text, path] = WEB_SOCKET.exec(text) ?? [];
  const [, bracketed, plain, port] = HOST_AND_PORT.exec(authority) ?? [];
  const host = bracketed !== undefined && isIPv6(bracketed) ? bracketed : plain;
  if (host === undefined || Number(port) > 0xffff) {
    throw new SetupError(
      `${JSON.stringify(text)} is not an address: write HOST:PORT, such as 192.0.2.1:7400 or [::1]:7400`,
    );
  }
  const address = { host, port: Number(port) };
  return scheme === undefined ? address : { ...address, scheme: scheme as 'ws' | 'wss', path };
}

export function formatAddress({ host, port, scheme, path = '' }: Address): string {
  const authority = isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
  return scheme === undefined ? authority : `${scheme}://${authority}${path}`;
}

export function isWebSocket(address: string): boolean {
  return WEB_SOCKET.test(address);
}

/** The host in a member's address. It never throws, since a later version may announce forms that this one lacks. */
export function hostOf(address: string): string {
  return address.slice(0, address.lastIndexOf(':')).replace(/^\w+:\/\/|[[\]]/g, '');
}

/** Whether a host is an IP address on the network of `cidr`, such as 192.0.2.7/24. */
export function isOnNetwork(host: string, cidr: string): boolean {
  const [address = '', bits] = cidr.split('/');
  if (isIP(host) !== isIP(address)) return false;
  const type = isIPv6(address) ? 'ipv6' : 'ipv4';
  const network = new BlockList();
  network.addSubnet(address, Number(bits ?? (type === 'ipv4' ? 32 : 128)), type);
  return network.check(host, type);
}
