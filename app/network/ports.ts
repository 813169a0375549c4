/** Binds TCP ports, explains why a bind failed, and works out at which addresses a port can be reached. */
import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { type Log, messageOf, SetupError } from '../../runtime/index.ts';
import { type Address, formatAddress, isWildcard, LOOPBACK } from '../settings/index.ts';
import { type Host, type HostAddress, readHost } from './host.ts';

const UNKNOWN_HOST = 'names an unknown host: choose an address of this machine';
const REMEDIES: Readonly<Record<string, string>> = {
  EADDRINUSE: 'is in use: stop the program that has it, or choose another port',
  EACCES: 'is not open to this user: choose a port above 1023, or give the program CAP_NET_BIND_SERVICE',
  EADDRNOTAVAIL: 'is not an address of this machine: choose one that is, or 0.0.0.0 for all',
  EAFNOSUPPORT: 'is an IPv6 address, and this machine has no IPv6: choose another',
  ENOTFOUND: UNKNOWN_HOST,
  EAI_AGAIN: UNKNOWN_HOST,
};

/** TCP keep-alive finds the dead clients among those that have turned heartbeats off. */
const KEEP_ALIVE_MS = 60_000;
/** Large enough for all of a site's clients to reconnect at once. */
const ACCEPT_BACKLOG = 4096;
const IPV6_LOOPBACK = '::1';

/** A port that is open. */
export interface Bound {
  /** The address, with the real port in place of a 0. */
  readonly address: Address;
  /** Stops listening. */
  close(): void;
}

/** Turns the system's error into one that names the flag and says what to do. */
export function listenFailure(flag: string, address: Address, error: unknown): SetupError {
  const remedy = REMEDIES[(error as NodeJS.ErrnoException).code ?? ''];
  const problem = remedy ?? `can't be used (${messageOf(error)}): choose another address`;
  return new SetupError(`${flag} ${formatAddress(address)} ${problem}`);
}

async function bind(server: Server, { host, port }: Address): Promise<Bound> {
  await once(server.listen(port, host, ACCEPT_BACKLOG), 'listening');
  const got = server.address() as AddressInfo;
  return { address: { host: got.address, port: got.port }, close: () => void server.close() };
}

/** Binds an address and serves nobody, to see whether it can be used. */
export function bindOnce(address: Address): Promise<Bound> {
  const server = createServer((socket) => socket.destroy());
  return bind(server, address);
}

/** Opens a port for clients. Some resolve `localhost` only to ::1, so a port on 127.0.0.1 is opened there too. */
export async function bindClientPort(
  address: Address,
  accept: (socket: Socket) => void,
  log: Log,
): Promise<Bound> {
  const open = async (at: Address): Promise<Bound> => {
    const options = { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
    const server = createServer(options, accept);
    const bound = await bind(server, at);
    server.on('error', (error) => log.error({ error }, 'could not accept a client'));
    return bound;
  };
  const main = await open(address);
  if (address.host !== LOOPBACK && address.host !== '0.0.0.0') return main;
  const { port } = main.address;
  const second = await open({ host: IPV6_LOOPBACK, port }).catch((error: NodeJS.ErrnoException) => {
    // Any other error means that the machine has no IPv6.
    if (error.code === 'EADDRINUSE')
      log.warn({ port }, 'another program has this port on ::1, and gets the clients that dial localhost so');
  });
  return {
    address: main.address,
    close() {
      main.close();
      second?.close();
    },
  };
}

/** The machine's outside addresses at which a listener takes connections. A listener on :: takes IPv4 too. */
export function coveredBy({ host }: Address, { addresses }: Host): HostAddress[] {
  return addresses.filter(
    ({ address, family }) => host === address || host === '::' || (host === '0.0.0.0' && family === 'IPv4'),
  );
}

/** Where others can reach a listener: on 0.0.0.0 or ::, at each of this machine's outside addresses. */
export function reachableAt(listener: Address, host: Host = readHost()): Address[] {
  if (!isWildcard(listener.host)) return [listener];
  const outside = coveredBy(listener, host).map(({ address }) => address);
  return (outside.length > 0 ? outside : [LOOPBACK]).map((each) => ({ ...listener, host: each }));
}
