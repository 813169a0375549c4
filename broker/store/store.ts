import { messageOf, type Runtime, SetupError, Signal } from '../../runtime/index.ts';
import { type Copy, LOSS_KEY, type Store } from './api.ts';
import { BlockPool, MIRROR_NAME, Uptime } from './log/index.ts';
import { Compactor, Mirror, Reclaimer, Scrubber } from './upkeep/index.ts';
import { type CopyParts, StoredCopy } from './copy.ts';
import { codeOf, type Disk, RetryingDisk } from './disk/index.ts';
import { Downtime } from './downtime.ts';
import { DeferredWrites, Fetcher, Loader, MessageLocator } from './memory/index.ts';
import { StoredMeta } from './meta.ts';
import { JournalReplay, type Recovered, scanDirectory, StartupRecovery } from './startup/index.ts';

const MIB = 1024 * 1024;
const BLOCK_BYTES = 256 * 1024;
const SMALL_BLOCK_BYTES = 32 * 1024;
/** A full disk stops publishers, but not declares, settles or what was in flight. Past this the store gives up. */
const MOST_WAITING_BYTES = 512 * MIB;

const BACKLOG_QUIET_MS = 500;

export interface StoreOptions {
  readonly runtime: Runtime;
  /** The store closes it: in `close`, or when it can't be opened. */
  readonly disk: Disk;
  /** A segment ends once it is this long. Default 8 MiB. */
  readonly segmentBytes?: number;
  /** The memory for messages. Past it, persistent ones are let go and transient ones spill. Default 16 MiB. */
  readonly cacheBytes?: number;
  /** How much more memory messages may take while consumers keep taking them. Default 0. */
  readonly flowingBytes?: number;
  /** The store is `congested` while more than this waits for the disk. Default 4 MiB. */
  readonly congestionBytes?: number;
  /** Milliseconds since 1970. Without it, the time that the store was closed doesn't count towards ages. */
  readonly wallClock?: () => number;
  /** Whether there should be a store on the disk. If there is none, it has been lost. */
  readonly isExpected?: boolean;
}

/** Implements `Store`. It builds the store's parts, opens them, and handles back-pressure, failure and closing. */
class SegmentStore implements Store {
  readonly copies = new Map<string, StoredCopy>();
  readonly meta: StoredMeta;
  readonly relieved = new Signal();
  readonly failed = new Signal<Error>();
  readonly fullChanged: Signal;
  readonly damaged: Signal<string>;
  readonly aged: Signal;
  private readonly disk: RetryingDisk;
  private readonly locator: MessageLocator;
  private readonly parts: CopyParts;
  private readonly mirror: Mirror;
  private readonly downtime: Downtime;
  private readonly scrubber: Scrubber;
  private readonly reclaimer: Reclaimer;
  private wasCongested = false;
  private hasFailed = false;
  private closed: Promise<void> | undefined;

  constructor(private readonly options: StoreOptions) {
    const { runtime, segmentBytes = 8 * MIB, cacheBytes = 16 * MIB, flowingBytes = 0 } = options;
    const { clock, log } = runtime;
    const disk = new RetryingDisk(options.disk, runtime, () => this.makeRoom());
    const pool = new BlockPool(segmentBytes < MIB ? SMALL_BLOCK_BYTES : BLOCK_BYTES);
    const uptime = new Uptime(clock);
    const locator = new MessageLocator({ clock, disk, segmentBytes, pool, uptime }, cacheBytes, flowingBytes);
    const { journal } = locator;
    const fetcher = new Fetcher(locator, options.disk, log);
    const [deferred, loader] = [new DeferredWrites(locator), new Loader(locator, fetcher, clock)];
    this.disk = disk;
    this.locator = locator;
    this.parts = { locator, deferred, loader, copies: this.copies, dropped: new Signal() };
    this.meta = new StoredMeta(journal, uptime);
    this.mirror = new Mirror(runtime, options.disk, journal, this.meta);
    this.downtime = new Downtime(runtime, this.parts, this.meta, options.wallClock);
    const compactor = new Compactor(locator, fetcher);
    const contents = (): (StoredMeta | StoredCopy)[] => [this.meta, ...this.copies.values()];
    const fail = (error: unknown): void => this.fail(error);
    this.reclaimer = new Reclaimer({ clock, disk, locator, compactor, segmentBytes, contents, fail });
    const found = (name: string): void =>
      name === MIRROR_NAME ? this.mirror.job.request() : this.reclaimer.renewCheckpoint();
    this.scrubber = new Scrubber({ runtime, disk: options.disk, journal, found });
    this.fullChanged = disk.changed;
    this.damaged = fetcher.foundDamage;
    this.aged = this.downtime.corrected;
  }

  setShortOfDisk(isShort: boolean): void {
    this.reclaimer.setShortOfDisk(isShort);
  }

  async open(): Promise<void> {
    const { locator, parts, reclaimer } = this;
    const { journal, spill } = locator;
    const { runtime, disk } = this.options;
    const scan = await scanDirectory(disk, runtime.log);
    const replay = new JournalReplay(parts, this.meta);
    const recovered = await new StartupRecovery(runtime, disk, locator, replay, scan).run();
    for (const log of [journal, spill]) log.failed.on((error) => this.fail(error));
    for (const signal of [journal.committed, spill.committed, parts.deferred.shrank, this.fullChanged])
      signal.on(() => this.checkRelief());
    for (const signal of [journal.committed, spill.committed, locator.freed, this.damaged])
      signal.on(() => reclaimer.job.request());
    reclaimer.start(recovered);
    this.scrubber.job.request();
    this.resumeValues(recovered);
    this.downtime.start();
  }

  get heldBytes(): number {
    return this.locator.heldBytes;
  }

  get hasBusyBacklog(): boolean {
    return this.locator.uptime.now() < this.locator.backlogUsedMs + BACKLOG_QUIET_MS;
  }

  createCopy(key: string, durable: boolean): Copy {
    return new StoredCopy(this.parts, key, durable);
  }

  afterSync(done: () => void, key?: string): void {
    this.parts.deferred.afterSync(done, key);
  }

  expedite(key: string): () => void {
    return this.parts.deferred.expedite(key);
  }

  isUrgent(key: string): boolean {
    return this.parts.deferred.isUrgent(key);
  }

  get full(): boolean {
    return this.disk.isFull;
  }

  get congested(): boolean {
    const congested = this.waitingBytes > (this.options.congestionBytes ?? 4 * MIB) || this.full;
    this.wasCongested ||= congested;
    return congested || this.hasFailed;
  }

  emptyCaches(): void {
    if (this.closed !== undefined || this.hasFailed) return;
    this.locator.cache.empty();
    this.locator.backlogCache.empty();
  }

  close(): Promise<void> {
    this.closed ??= this.finish().finally(() => this.options.disk.close());
    return this.closed;
  }

  private get waitingBytes(): number {
    const { journal, spill } = this.locator;
    return journal.unwrittenBytes + spill.unwrittenBytes + this.parts.deferred.bytes;
  }

  private resumeValues({ mayLackValues, isMirrorStale, isNew, uptimeMs }: Recovered): void {
    const { meta, mirror } = this;
    meta.changedAtMs = uptimeMs;
    meta.changed.on(() => mirror.job.request());
    if (mayLackValues || (isNew && this.options.isExpected === true)) meta.putNow(LOSS_KEY, Buffer.alloc(0));
    if (isMirrorStale && meta.size > 0) mirror.job.request();
  }

  private async makeRoom(): Promise<void> {
    if (this.waitingBytes > MOST_WAITING_BYTES)
      throw new Error(`the disk is full, and over ${MOST_WAITING_BYTES / MIB} MiB wait for it`);
    await this.reclaimer.makeRoom();
  }

  private checkRelief(): void {
    if (!this.wasCongested || this.congested) return;
    this.wasCongested = false;
    this.relieved.emit();
  }

  private fail(error: unknown): void {
    if (this.hasFailed) return;
    this.hasFailed = true;
    this.disk.giveUp();
    this.locator.journal.stop();
    this.locator.spill.stop();
    void this.reclaimer.job.stop();
    void this.scrubber.job.stop();
    this.downtime.stop();
    const fields = { directory: this.options.disk.location, error: messageOf(error) };
    this.options.runtime.log.error(fields, 'the disk failed: nothing more is stored or confirmed');
    this.failed.emit(error instanceof Error ? error : new Error(messageOf(error)));
  }

  private async finish(): Promise<void> {
    const { journal, spill, uptime } = this.locator;
    this.disk.giveUp();
    this.parts.loader.stop();
    this.parts.deferred.flush();
    this.downtime.stop();
    await Promise.all([this.reclaimer.job.stop(), this.scrubber.job.stop(), this.mirror.close()]);
    const hasMessages = Array.from(journal.segments.values()).some((segment) => segment.weight > 0);
    if ((await journal.flush()) && (journal.hasWritten || hasMessages)) {
      // One more commit keeps the ages, and shows that damage to the one before isn't a torn write.
      journal.writer().time(uptime.now());
      await journal.flush();
    }
    try {
      await Promise.all([journal.close(), spill.close()]);
      if (spill.hasWritten)
        for (const { name } of spill.segments.values()) await this.options.disk.remove(name);
    } catch (error) {
      this.fail(error);
    }
  }
}

/** Recovers what the disk holds. Throws a `SetupError` if a newer version wrote it, or it can't be used. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const { disk } = options;
  const store = new SegmentStore(options);
  try {
    await store.open();
    return store;
  } catch (error) {
    await disk.close();
    if (codeOf(error) === undefined) throw error;
    throw new SetupError(
      `Can't open the data directory ${disk.location} (${messageOf(error)}): check its disk, free space and permissions.`,
    );
  }
}
