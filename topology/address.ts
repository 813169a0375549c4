/** Parses and formats network addresses as HOST:PORT, with an IPv6 host in brackets. */
import { BlockList, isIP, isIPv6 } from 'node:net';
import { SetupError } from '../runtime/index.ts';

export interface Address {
  readonly host: string;
  readonly port: number;
}

const HOST_AND_PORT = /^(?:\[([^\]]+)\]|([\w.-]+)):(\d{1,5})$/;

export function parseAddress(text: string): Address {
  const [, bracketed, plain, port] = HOST_AND_PORT.exec(text) ?? [];
  const host = bracketed !== undefined && isIPv6(bracketed) ? bracketed : plain;
  if (host === undefined || Number(port) > 0xffff) {
    throw new SetupError(
      `${JSON.stringify(text)} is not an address: write HOST:PORT, such as 192.0.2.1:7400 or [::1]:7400`,
    );
  }
  return { host, port: Number(port) };
}

export function formatAddress({ host, port }: Address): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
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
