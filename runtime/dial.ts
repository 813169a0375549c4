/**
 * Chooses among the addresses of a host name, for every outgoing TCP connection.
 *
 * Node tries them in turn, and abandons each attempt after `autoSelectFamilyAttemptTimeout`. Its 250 ms is too short
 * for a satellite link, and a time that is long enough would be waited out on every network that drops IPv6. So the
 * addresses are raced here as in RFC 8305 (Happy Eyeballs), with no attempt abandoned, and the winner is kept. A
 * library that makes its own socket can't be handed one, so for those the winning connection is closed and made again.
 */
import dns, { type LookupAddress, type LookupOptions } from 'node:dns';
import { connect, type LookupFunction, type Socket } from 'node:net';

/** How long an address is tried alone before the next is tried beside it. */
const HEAD_START_MS = 250;
const RACE_MS = 30_000;
const MAX_ADDRESSES = 16;
/** The hosts file may list only one of these, and a server may listen on only the other. */
const LOCALHOST = [
  { address: '127.0.0.1', family: 4 },
  { address: '::1', family: 6 },
];

export function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || /^(::ffff:)?127(\.\d{1,3}){3}$/.test(host);
}

const lookups = new Map<string, Promise<LookupAddress[]>>();

/** A lookup can't be cancelled, and takes a thread while DNS is down. So callers that retry share the pending one. */
export function lookUp(host: string, { family, hints }: LookupOptions = {}): Promise<LookupAddress[]> {
  const key = `${host} ${family} ${hints}`;
  const lookup =
    lookups.get(key) ??
    new Promise<LookupAddress[]>((resolve, reject) =>
      dns.lookup(host, { family, hints, all: true }, (error, all) => (error ? reject(error) : resolve(all))),
    ).finally(() => lookups.delete(key));
  lookups.set(key, lookup);
  return lookup;
}

/** Alternates between the families, and starts with the one that the resolver prefers. */
function interleaved(addresses: readonly LookupAddress[]): LookupAddress[] {
  const rank = (each: LookupAddress): number =>
    addresses.filter(({ family }) => family === each.family).indexOf(each);
  return addresses.toSorted((a, b) => rank(a) - rank(b));
}

interface Winner {
  readonly address: LookupAddress;
  readonly socket: Socket;
}

function race(all: readonly LookupAddress[], port: number, signal?: AbortSignal): Promise<Winner> {
  const addresses = interleaved(all).slice(0, MAX_ADDRESSES);
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const sockets = new Set<Socket>();
    const errors: NodeJS.ErrnoException[] = [];
    let headStart: NodeJS.Timeout | undefined;
    const end = (result: Winner | Error): void => {
      clearTimeout(headStart);
      clearTimeout(deadline);
      signal?.removeEventListener('abort', abort);
      for (const socket of sockets) socket.destroy();
      if (result instanceof Error) reject(result);
      else resolve(result);
    };
    const abort = (): void => end(new Error('the connection was cancelled'));
    const tryNext = (): void => {
      clearTimeout(headStart);
      const next = addresses.shift();
      if (next === undefined) return;
      const socket = connect({ host: next.address, port, noDelay: true }, () => {
        sockets.delete(socket);
        end({ address: next, socket });
      }).on('error', (error) => {
        if (!sockets.delete(socket)) return;
        errors.push(error);
        tryNext();
        // ENETUNREACH only means that this machine lacks one address family, so another error is more useful.
        if (sockets.size === 0) end(errors.find(({ code }) => code !== 'ENETUNREACH') ?? error);
      });
      sockets.add(socket);
      headStart = setTimeout(tryNext, HEAD_START_MS);
    };
    const deadline = setTimeout(() => end(new Error(`no address answered in ${RACE_MS / 1000} s`)), RACE_MS);
    signal?.addEventListener('abort', abort);
    tryNext();
  });
}

function addressesOf(host: string, options: LookupOptions): LookupAddress[] | Promise<LookupAddress[]> {
  return host === 'localhost' ? LOCALHOST : lookUp(host, options);
}

/** Looks the host up anew, and resolves with the first of its addresses to connect. The socket has Nagle's delay off. */
export async function connectTo(
  { host, port }: { readonly host: string; readonly port: number },
  signal: AbortSignal,
): Promise<Socket> {
  return (await race(await addressesOf(host, { hints: dns.ADDRCONFIG }), port, signal)).socket;
}

interface DialOptions {
  readonly lookup: LookupFunction;
  readonly autoSelectFamily: true;
  readonly autoSelectFamilyAttemptTimeout: number;
}

/**
 * Options for `net.connect`, `tls.connect`, `http.request` and the libraries that pass theirs on to those. No global
 * default changes, as the process may be that of a program which embeds a broker. `signal` ends a race early.
 */
export function dialOptions(port: number, signal?: AbortSignal): DialOptions {
  const choose = async (host: string, options: LookupOptions): Promise<LookupAddress[]> => {
    const addresses = await addressesOf(host, options);
    // A loopback address accepts or refuses at once, so Node can try those in turn.
    if (addresses.length === 1 || addresses.every(({ address }) => isLoopback(address))) return addresses;
    const { address, socket } = await race(addresses, port, signal);
    socket.destroy();
    return [address];
  };
  return {
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: RACE_MS,
    lookup: (host, options, done) =>
      void choose(host, options).then(
        (addresses) => done(null, addresses),
        (error: Error) => done(error, []),
      ),
  };
}
