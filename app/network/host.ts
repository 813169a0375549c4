/** Reads this machine's name and addresses, and watches them for changes. */
import { hostname, networkInterfaces } from 'node:os';
import { type Runtime, Signal, type Timer } from '../../runtime/index.ts';

/** Node has no event for a change of addresses, so they are polled. One poll costs a few system calls. */
const POLL_MS = 1000;

export interface HostAddress {
  readonly interface: string;
  readonly address: string;
  readonly family: 'IPv4' | 'IPv6';
  /** The address with the length of its network's prefix, such as 192.0.2.7/24. */
  readonly cidr: string;
}

export interface Host {
  readonly name: string;
  /**
   * The addresses at which other machines may reach this one, IPv4 first. Loopback addresses are left out, and so
   * are link-local IPv6 addresses, which mean nothing without the name of the dialler's own interface.
   */
  readonly addresses: readonly HostAddress[];
}

/** Reads the host's name and the addresses of its interfaces that are up. */
export function readHost(interfaces = networkInterfaces()): Host {
  const addresses = Object.entries(interfaces)
    .flatMap(([name, infos = []]) =>
      infos
        .filter(({ internal, scopeid }) => !internal && !scopeid)
        .map(({ address, family, cidr }) => ({ interface: name, address, family, cidr: cidr ?? address })),
    )
    // Not by `localeCompare`, whose tables would take 2.5 MB.
    .sort((a, b) => Number(a.family === 'IPv6') - Number(b.family === 'IPv6'));
  return { name: hostname(), addresses };
}

/** Follows the host's name and addresses, which change when a box boots before its network or gets a new lease. */
export class HostWatcher {
  /** Fires within a second of a change, with the new value of `current`. */
  readonly changed = new Signal<Host>();
  current: Host;
  private timer: Timer;

  constructor(
    private readonly runtime: Runtime,
    private readonly read: () => Host = readHost,
  ) {
    this.current = read();
    this.timer = runtime.clock.after(POLL_MS, () => this.poll());
  }

  stop(): void {
    this.timer.cancel();
  }

  private poll(): void {
    this.timer = this.runtime.clock.after(POLL_MS, () => this.poll());
    let host: Host;
    try {
      host = this.read();
    } catch (error) {
      // Reading needs a socket, and the process may be out of descriptors for a moment.
      this.runtime.log.debug({ error }, "could not read the host's addresses");
      return;
    }
    if (JSON.stringify(host) === JSON.stringify(this.current)) return;
    this.current = host;
    this.changed.emit(host);
  }
}
