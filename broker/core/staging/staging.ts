import type { Clock, Timer } from '../../../runtime/index.ts';
import { BodySpool, type SpoolFile } from './spool.ts';

/** What staging needs to know of the machine. Call `Staging.wake` when any of it has changed. */
export interface StagingHost {
  readonly maxMemoryBytes: number;
  readonly isShortOf: { readonly disk: boolean; readonly memory: boolean };
  /** Whether the store has so much to write that it should be given no more. */
  readonly isStoreBehind: boolean;
  /** The free space that the disk would have if the spool file were empty. */
  readonly freeDiskBytes: number;
  /** Measures the memory now, and brings `isShortOf` up to date. */
  lookAtMemory(): void;
}

/** What `Staging` needs of a `StagingAccount`, and of a `StagedBody`. */
export type Account = { readonly hasSpooled: boolean; readAheadBytes(): number };
type Body = { readonly length: number; unload(): void };

const MIB = 1024 * 1024;
/** The budget of memory is this share of the limit, but always holds the largest message and some small ones. */
const MEMORY_SHARE = 1 / 16;
const LEAST_MEMORY_BYTES = 17 * MIB;
const SPOOL_SHARE_OF_FREE_DISK = 1 / 4;
const MOST_SPOOL_BYTES = 1024 * MIB;
/** The memory is measured again each time that this share of the limit has come in. */
const LOOK_SHARE = 1 / 32;
/** A body that was read back, and still isn't published after this long, makes way for the next. */
const LOADED_PATIENCE_MS = 1000;

/** One broker's staging: decides whether a body goes to memory or to the spool, and when it may come back. */
export class Staging {
  readonly spool: BodySpool;
  readonly accounts = new Set<Account>();
  /** What all accounts have counted against the budget. */
  memoryBytes = 0;
  private readonly budgetBytes: number;
  private bytesSinceLook = 0;
  /** The one account that may write to a full spool. Without it, half-written bodies could all wait for each other. */
  private overdrawn: Account | undefined = undefined;
  /** Spooled bodies come back into memory one at a time. */
  private loaded: { readonly body: Body; timer?: Timer; isOverdue: boolean } | undefined = undefined;
  private waiting: (() => void)[] = [];

  constructor(
    readonly clock: Clock,
    readonly host: StagingHost,
    file: SpoolFile,
  ) {
    this.spool = new BodySpool(file);
    this.budgetBytes = Math.max(LEAST_MEMORY_BYTES, host.maxMemoryBytes * MEMORY_SHARE);
  }

  /** What is left of the budget. Negative once small publishes, which always stay in memory, have overrun it. */
  get roomBytes(): number {
    return this.budgetBytes - this.memoryBytes;
  }

  /** The memory that only publishing can free. This visits every connection, so don't call it for each message. */
  waitingBytes(): number {
    let bytes = this.memoryBytes;
    for (const account of this.accounts) bytes += account.readAheadBytes();
    return bytes;
  }

  mayAllocate(bytes: number): boolean {
    if (bytes > this.roomBytes) return false;
    this.look(bytes);
    return !this.host.isShortOf.memory;
  }

  mayWrite(account: Account): boolean {
    const { isShortOf, freeDiskBytes } = this.host;
    if (isShortOf.disk) return false;
    if (this.spool.usedBytes < Math.min(MOST_SPOOL_BYTES, freeDiskBytes * SPOOL_SHARE_OF_FREE_DISK))
      return true;
    if (this.overdrawn?.hasSpooled !== true) this.overdrawn = account;
    return this.overdrawn === account;
  }

  /** Whether a spooled body may be read back now. If so, no other may until `endLoad` is called for this one. */
  mayLoad(body: Body): boolean {
    const { host, loaded } = this;
    if (host.isShortOf.memory || host.isStoreBehind || loaded?.isOverdue === false) return false;
    loaded?.body.unload();
    this.look(body.length);
    if (host.isShortOf.memory) return false;
    this.loaded = { body, isOverdue: false };
    return true;
  }

  /** Starts the time within which the body that has just been read back must be published. */
  hasLoaded(): void {
    const { loaded } = this;
    if (loaded === undefined) return;
    loaded.timer = this.clock.after(LOADED_PATIENCE_MS, () => {
      loaded.isOverdue = true;
      this.wake();
    });
  }

  endLoad(body: Body): void {
    if (this.loaded?.body !== body) return;
    this.loaded.timer?.cancel();
    this.loaded = undefined;
  }

  /** Resolves at the next `wake`. */
  change(): Promise<void> {
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** Wakes all who wait. It does so after this turn, when a message that was just published has reached the store. */
  wake(): void {
    if (this.waiting.length === 0) return;
    const { waiting } = this;
    this.waiting = [];
    this.clock.defer(() => {
      for (const resume of waiting) resume();
    });
  }

  /** Notes that so many bytes have come in, or are about to be allocated, and has the memory measured if it is time. */
  look(bytes: number): void {
    this.bytesSinceLook += bytes;
    if (this.bytesSinceLook < this.host.maxMemoryBytes * LOOK_SHARE) return;
    this.bytesSinceLook = 0;
    this.host.lookAtMemory();
  }
}

/** For a broker that watches no resources, as in the simulator. Everything stays in memory. */
export function unlimitedStaging(clock: Clock): Staging {
  const host = {
    maxMemoryBytes: Number.POSITIVE_INFINITY,
    isShortOf: { disk: false, memory: false },
    isStoreBehind: false,
    freeDiskBytes: 0,
    lookAtMemory() {},
  };
  const fail = (): Promise<void> => Promise.reject(new Error('there is no spool file'));
  return new Staging(clock, host, { write: fail, read: fail, discard() {} });
}
