import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { networkInterfaces } from 'node:os';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { type Address, formatAddress, isWildcard, LOOPBACK } from '../settings/index.ts';

/** An address that is known to work, with its host name and a port of 0 resolved. */
export interface Claim {
  readonly address: Address;
  /** Has the port if the system chose it. Listen on this, as another program could get a port that is let go. */
  readonly holder: Server | undefined;
}

const REMEDIES: Readonly<Record<string, string>> = {
  EADDRINUSE: 'is in use: stop the program that has it, or choose another port',
  EACCES: 'is not open to this user: choose a port above 1023',
  EADDRNOTAVAIL: 'is not an address of this machine: choose one that is, or 0.0.0.0 for all',
  ENOTFOUND: 'names an unknown host: choose an address of this machine',
};

export async function listenOn(server: Server, flag: string, address: Address): Promise<Address> {
  try {
    // `localhost` is ::1 on some machines, where clients that dial 127.0.0.1 would find nobody.
    server.listen(address.port, address.host === 'localhost' ? LOOPBACK : address.host);
    await once(server, 'listening');
  } catch (error) {
    const remedy = REMEDIES[(error as NodeJS.ErrnoException).code ?? ''];
    const problem = remedy ?? `can't be used (${messageOf(error)}): choose another address`;
    throw new SetupError(`${flag} ${formatAddress(address)} ${problem}`);
  }
  const bound = server.address() as AddressInfo;
  return { host: bound.address, port: bound.port };
}

/**
 * A broker tells others its addresses before it serves them, and must not join if it can't. A port that the
 * system chose is held meanwhile. A named one is let go at once, as scripts wait for it to open.
 */
export async function claim(flag: string, wanted: Address): Promise<Claim> {
  const server = createServer((socket) => socket.destroy());
  const address = await listenOn(server, flag, wanted);
  if (wanted.port === 0) return { address, holder: server };
  server.close();
  return { address, holder: undefined };
}

/** For a listener that can't take a socket over: resolves the host name, and leaves a port of 0 to the listener. */
export async function tryOut(flag: string, wanted: Address): Promise<Address> {
  const { address, holder } = await claim(flag, wanted);
  holder?.close();
  return { host: address.host, port: wanted.port };
}

/** Where others can reach a listener: on 0.0.0.0 or ::, at each of this machine's outside addresses. */
export function reachableAt({ host, port }: Address, interfaces = networkInterfaces): Address[] {
  if (!isWildcard(host)) return [{ host, port }];
  const outside = Object.values(interfaces())
    .flatMap((addresses) => addresses ?? [])
    // A link-local IPv6 address means nothing without the name of the dialler's own interface.
    .filter((each) => !each.internal && (each.family === 'IPv4' || (host === '::' && !each.scopeid)))
    .sort((a, b) => a.family.localeCompare(b.family));
  return (outside.length > 0 ? outside : [{ address: LOOPBACK }]).map(({ address }) => ({
    host: address,
    port,
  }));
}
