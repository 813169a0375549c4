/**
 * Opens a broker's ports where its settings say. If the machine gets an address only after the start, as at boot or
 * from DHCP, the port is opened then.
 */
import { readFileSync } from 'node:fs';
import { isIP, type Socket } from 'node:net';
import type { Store } from '../../broker/index.ts';
import { isLoopback, lookUp, messageOf, type Runtime, Signal, type Timer } from '../../runtime/index.ts';
import { type Address, formatAddress, isWildcard, LOOPBACK } from '../settings/index.ts';
import type { HostWatcher } from './host.ts';
import { type Bound, bindClientPort, bindOnce, listenFailure } from './ports.ts';

/** The key in the store's metadata for the hosts at which this broker has listened before. */
const MEMORY_KEY = 'listened';
const MAX_REMEMBERED = 32;
const RETRY_MS = 1000;
/** The error codes which mean that the machine doesn't have the address, or the name, at the moment. */
const ABSENT = ['EADDRNOTAVAIL', 'ENOTFOUND', 'EAI_AGAIN'];

type Bind = (address: Address) => Promise<Bound>;

/** A port for clients that is known to work, or that is waiting for its address. */
export interface ClientPort {
  /** The address, with a host name and a port of 0 resolved. */
  readonly address: Address;
  /** Starts to take connections. */
  listen(this: void, accept: (socket: Socket) => void): Promise<Bound>;
}

interface ListenersOptions {
  readonly runtime: Runtime;
  readonly host: HostWatcher;
  readonly store: Pick<Store, 'meta'>;
}

async function resolved(address: Address): Promise<Address> {
  const { host } = address;
  // `localhost` is ::1 alone on some machines, where clients that dial 127.0.0.1 would find nobody.
  if (host === 'localhost') return { ...address, host: LOOPBACK };
  return { ...address, host: isIP(host) === 0 ? ((await lookUp(host))[0]?.address ?? host) : host };
}

/**
 * Whether the machine has any interface but loopback. Node lists only those that are up, so this reads Linux's list,
 * which has two lines of headings.
 */
function hasOutsideInterface(): boolean {
  try {
    return readFileSync('/proc/net/dev', 'latin1').trim().split('\n').length > 3;
  } catch {
    return false;
  }
}

/** All ports of one broker. */
export class Listeners {
  /** Fires when a port has been opened late, or has moved to another address. */
  readonly changed = new Signal();
  private readonly open = new Set<Bound>();

  constructor(private readonly options: ListenersOptions) {}

  /**
   * Makes sure that a port for clients will work, before the broker joins and announces it. A port that the system
   * chose is held from now on. A fixed one is let go until `listen`, since scripts take an open port to mean ready.
   */
  async claim(flag: string, wanted: Address): Promise<ClientPort> {
    let accept = (socket: Socket): void => void socket.destroy();
    const bind: Bind = (at) => bindClientPort(at, (socket) => accept(socket), this.options.runtime.log);
    const held = wanted.port === 0 ? await this.keep(flag, wanted, bind) : undefined;
    const tried = held ?? (await this.first(flag, wanted, bindOnce));
    if (tried !== held) tried?.close();
    const address = tried?.address ?? wanted;
    let serving = held;
    return {
      get address() {
        return serving?.address ?? address;
      },
      listen: async (handler) => {
        accept = handler;
        serving ??= await this.keep(flag, wanted, bind);
        return serving;
      },
    };
  }

  /** Binds now, or as soon as the machine has the address. A host name is followed when its address changes. */
  async keep(flag: string, wanted: Address, bind: Bind): Promise<Bound> {
    const { clock, log } = this.options.runtime;
    const fields = { setting: flag, address: formatAddress(wanted) };
    let bound = await this.first(flag, wanted, bind);
    let timer: Timer | undefined;
    let complaint: string | undefined;
    const kept: Bound = {
      get address() {
        return bound?.address ?? wanted;
      },
      close: () => {
        if (!this.open.delete(kept)) return;
        timer?.cancel();
        bound?.close();
      },
    };
    const move = async (): Promise<void> => {
      const address = await resolved({ ...wanted, port: kept.address.port });
      if (address.host === bound?.address.host || !this.open.has(kept)) return;
      // Try a plain socket first, since libp2p never frees a listener that has failed.
      (await bindOnce(address)).close();
      const next = await bind(address);
      if (!this.open.has(kept)) return next.close();
      bound?.close();
      bound = next;
      this.remember(wanted.host);
      log.info({ ...fields, at: formatAddress(next.address) }, 'this machine has the address now: listening');
      this.changed.emit();
    };
    const review = async (): Promise<void> => {
      if (bound === undefined || !this.isOwn(bound.address.host))
        await move().catch((error: NodeJS.ErrnoException) => {
          if (ABSENT.includes(error.code ?? '') || complaint === error.message) return;
          complaint = error.message;
          log.error({ ...fields, cause: messageOf(listenFailure(flag, wanted, error)) }, "can't listen yet");
        });
      if (this.open.has(kept)) watch();
    };
    const watch = (): void => {
      // A bound IP address needs no watching: its socket outlasts the loss of the address, and works again when it is
      // back.
      if (bound === undefined || (isIP(wanted.host) === 0 && wanted.host !== 'localhost'))
        timer = clock.after(RETRY_MS, () => void review());
    };
    this.open.add(kept);
    if (bound === undefined)
      log.warn(fields, "this machine doesn't have that address yet: the broker listens there once it does");
    watch();
    return kept;
  }

  close(): void {
    for (const bound of this.open) bound.close();
  }

  /** The first attempt to bind. Resolves with undefined if the address may still come. */
  private async first(flag: string, wanted: Address, bind: Bind): Promise<Bound | undefined> {
    try {
      const bound = await bind(await resolved(wanted));
      this.remember(wanted.host);
      return bound;
    } catch (error) {
      if (ABSENT.includes((error as NodeJS.ErrnoException).code ?? '') && this.mayComeLate(wanted))
        return undefined;
      throw listenFailure(flag, wanted, error);
    }
  }

  /** Tells a late address from a mistyped one: the broker has listened there before, or the network isn't up yet. */
  private mayComeLate({ host, port }: Address): boolean {
    if (port === 0 || isLoopback(host) || isWildcard(host)) return false;
    const family = isIP(host) === 6 ? 'IPv6' : 'IPv4';
    const isUp = this.options.host.current.addresses.some((each) => each.family === family);
    return this.remembered().includes(host) || (!isUp && hasOutsideInterface());
  }

  private isOwn(host: string): boolean {
    return this.options.host.current.addresses.some(({ address }) => address === host);
  }

  private remembered(): string[] {
    return this.options.store.meta.get(MEMORY_KEY)?.toString().split(' ') ?? [];
  }

  private remember(host: string): void {
    const hosts = this.remembered();
    if (isLoopback(host) || isWildcard(host) || hosts.includes(host)) return;
    this.options.store.meta.put(MEMORY_KEY, Buffer.from([host, ...hosts].slice(0, MAX_REMEMBERED).join(' ')));
  }
}
