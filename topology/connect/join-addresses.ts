import type { Runtime } from '../../runtime/index.ts';
import type { BrokerId } from '../mesh.ts';

/** Brokers that start together miss each other at first, so there is no warning before this time. */
const WARNING_MS = 5000;

/** The addresses given by `--join`, and what dialling them has shown. The link planner keeps them dialled. */
export class JoinAddresses {
  /** The broker that answered at each address, if one has. */
  readonly answered: Map<string, BrokerId | undefined>;
  private readonly failed: Set<string>;
  /** The addresses at which no broker has answered, and of which the log has said nothing. */
  private readonly silent: Set<string>;
  private readonly startMs: number;

  constructor(
    private readonly runtime: Runtime,
    join: readonly string[],
    own: readonly string[],
  ) {
    // This broker's own addresses stay in the list, since DHCP may give them to another broker later.
    this.answered = new Map(join.map((address) => [address, undefined]));
    this.failed = new Set(join.filter((address) => own.includes(address)));
    this.silent = new Set(join.filter((address) => !own.includes(address)));
    this.startMs = runtime.clock.now();
  }

  onAnswer(address: string, id: BrokerId): void {
    if (this.answered.has(address)) this.answered.set(address, id);
  }

  /** `wasRefused`: a broker is there, and the log already says why it gives no link. */
  onFailure(address: string, wasRefused: boolean): void {
    if (wasRefused) this.silent.delete(address);
    if (this.answered.has(address)) this.failed.add(address);
  }

  /** Whether an address has led to a reachable broker, or all of them have failed at least once. */
  haveBeenTried(reachable: (id: BrokerId) => boolean): boolean {
    const hasJoined = [...this.answered.values()].some((id) => id !== undefined && reachable(id));
    return hasJoined || this.failed.size === this.answered.size;
  }

  warnIfSilent(nowMs: number, hasLinks: boolean): void {
    if (hasLinks) this.silent.clear();
    if (this.silent.size === 0 || nowMs - this.startMs < WARNING_MS) return;
    this.runtime.log.warn(
      { join: [...this.silent] },
      "no broker has answered yet, and this one keeps trying: --join must be a running broker's --listen address",
    );
    this.silent.clear();
  }
}
