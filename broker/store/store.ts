import { messageOf, type Runtime, SetupError, Signal } from '../../runtime/index.ts';
import { type Copy, LOSS_KEY, type Store } from './api.ts';
import { BlockPool } from './log/blocks.ts';
import { Compactor } from './upkeep/compactor.ts';
import { type CopyContext, StoredCopy } from './copy.ts';
import { codeOf, type Disk } from './disk/disk.ts';
import { Downtime } from './downtime.ts';
import { Fetcher } from './memory/fetcher.ts';
import { MIRROR_NAME } from './log/files.ts';
import { Intake } from './memory/intake.ts';
import { Loader } from './memory/loader.ts';
import { StoredMeta } from './meta.ts';
import { Mirror } from './upkeep/mirror.ts';
import { PatientDisk } from './disk/retrying-disk.ts';
import { Reclaimer } from './upkeep/reclaimer.ts';
import { type Recovered, recover } from './startup/recover.ts';
import { Replay } from './startup/replay.ts';
import { Scrubber } from './upkeep/scrubber.ts';
import { Shelf } from './memory/message-locator.ts';
import { Uptime } from './log/uptime.ts';

const MIB = 1024 * 1024;
const BLOCK_BYTES = 256 * 1024;
const SMALL_BLOCK_BYTES = 32 * 1024;
/** A full disk stops publishers, but not declares, settles or what was in flight. Past this the store gives up. */
const MOST_WAITING_BYTES = 512 * MIB;

export interface StoreOptions {
  readonly runtime: Runtime;
  /** The store closes it: in `close`, or when it can't be opened. */
  readonly disk: Disk;
  /** A segment ends once it is this long. Default 8 MiB. */
  readonly segmentBytes?: number;
  /** The memory for messages. Past it, persistent ones are let go and transient ones spill. Default 16 MiB. */
  readonly cacheBytes?: number;
  /** The store is `congested` while more than this waits for the disk. Default 4 MiB. */
  readonly congestionBytes?: number;
  /** Milliseconds since 1970. Without it, the time that the store was closed doesn't count towards ages. */
  readonly wallClock?: () => number;
  /** Whether there should be a store on the disk. If there is none, it has been lost. */
  readonly isExpected?: boolean;
}

type Sized = StoreOptions & Required<Pick<StoreOptions, 'segmentBytes' | 'cacheBytes' | 'congestionBytes'>>;

class SegmentStore implements Store {
  readonly copies = new Map<string, StoredCopy>();
  readonly meta: StoredMeta;
  readonly relieved = new Signal();
  readonly failed = new Signal<Error>();
  readonly fullChanged: Signal;
  readonly damaged: Signal<string>;
  readonly aged: Signal;
  private readonly disk: PatientDisk;
  private readonly shelf: Shelf;
  private readonly fetcher: Fetcher;
  private readonly context: CopyContext;
  private readonly mirror: Mirror;
  private readonly downtime: Downtime;
  private scrubber: Scrubber | undefined;
  private reclaimer: Reclaimer | undefined;
  private wasCongested = false;
  private hasFailed = false;
  private closed: Promise<void> | undefined;

  constructor(private readonly options: Sized) {
    const { runtime, segmentBytes, cacheBytes } = options;
    const { clock, log } = runtime;
    const disk = new PatientDisk(options.disk, runtime, () => this.makeRoom());
    this.disk = disk;
    this.fullChanged = disk.changed;
    const pool = new BlockPool(segmentBytes < MIB ? SMALL_BLOCK_BYTES : BLOCK_BYTES);
    this.shelf = new Shelf({ clock, disk, segmentBytes, pool, uptime: new Uptime(clock) }, cacheBytes);
    this.fetcher = new Fetcher(this.shelf, disk, log);
    this.damaged = this.fetcher.foundDamage;
    this.meta = new StoredMeta(this.shelf.journal, this.shelf.uptime);
    this.mirror = new Mirror(runtime, options.disk, this.shelf.journal, this.meta);
    this.context = {
      shelf: this.shelf,
      intake: new Intake(this.shelf),
      loader: new Loader(this.shelf, this.fetcher, clock),
      copies: this.copies,
      dropped: new Signal(),
    };
    this.downtime = new Downtime(runtime, this.context, this.meta, options.wallClock);
    this.aged = this.downtime.corrected;
  }

  async open(): Promise<void> {
    const { shelf, fetcher } = this;
    const { runtime, disk, segmentBytes } = this.options;
    const recovered = await recover(runtime, disk, shelf, new Replay(this.context, this.meta));
    const fail = (error: unknown): void => this.fail(error);
    const contents = (): (StoredMeta | StoredCopy)[] => [this.meta, ...this.copies.values()];
    const compactor = new Compactor(shelf, fetcher);
    const { clock } = runtime;
    const reclaimer = new Reclaimer(
      { clock, disk: this.disk, shelf, compactor, segmentBytes, contents, fail },
      recovered,
    );
    this.reclaimer = reclaimer;
    for (const log of [shelf.journal, shelf.spill]) {
      log.failed.on(fail);
      log.committed.on(() => this.checkRelief());
    }
    for (const signal of [this.context.intake.shrank, this.fullChanged]) signal.on(() => this.checkRelief());
    for (const signal of [shelf.journal.committed, shelf.spill.committed, shelf.freed, fetcher.foundDamage])
      signal.on(() => reclaimer.wake());
    reclaimer.wake();
    const found = (name: string): void =>
      name === MIRROR_NAME ? this.mirror.refresh() : reclaimer.renewCheckpoint();
    this.scrubber = new Scrubber({ runtime, disk, journal: shelf.journal, found });
    this.resumeValues(recovered);
    this.downtime.start();
  }

  get heldBytes(): number {
    return this.shelf.heldBytes;
  }

  createCopy(key: string, durable: boolean): Copy {
    return new StoredCopy(this.context, key, durable);
  }

  afterSync(done: () => void, key?: string): void {
    this.context.intake.afterSync(done, key);
  }

  expedite(key: string): () => void {
    return this.context.intake.expedite(key);
  }

  isUrgent(key: string): boolean {
    return this.context.intake.isUrgent(key);
  }

  get full(): boolean {
    return this.disk.isFull;
  }

  get congested(): boolean {
    const congested = this.waitingBytes > this.options.congestionBytes || this.full;
    this.wasCongested ||= congested;
    return congested || this.hasFailed;
  }

  emptyCaches(): void {
    if (this.closed !== undefined || this.hasFailed) return;
    this.shelf.cache.empty();
    this.shelf.passing.empty();
  }

  close(): Promise<void> {
    this.closed ??= this.finish().finally(() => this.options.disk.close());
    return this.closed;
  }

  private get waitingBytes(): number {
    const { journal, spill } = this.shelf;
    return journal.unwrittenBytes + spill.unwrittenBytes + this.context.intake.bytes;
  }

  private resumeValues({ mayLackValues, isMirrorStale, isNew, uptimeMs }: Recovered): void {
    const { meta, mirror } = this;
    meta.changedAtMs = uptimeMs;
    meta.changed.on(() => mirror.refresh());
    if (mayLackValues || (isNew && this.options.isExpected === true)) meta.putNow(LOSS_KEY, Buffer.alloc(0));
    if (isMirrorStale && meta.size > 0) mirror.refresh();
  }

  private async makeRoom(): Promise<void> {
    if (this.waitingBytes > MOST_WAITING_BYTES)
      throw new Error(`the disk is full, and over ${MOST_WAITING_BYTES / MIB} MiB wait for it`);
    await this.reclaimer?.makeRoom();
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
    this.shelf.journal.stop();
    this.shelf.spill.stop();
    void this.reclaimer?.stop();
    void this.scrubber?.stop();
    this.downtime.stop();
    const fields = { directory: this.options.disk.location, error: messageOf(error) };
    this.options.runtime.log.error(fields, 'the disk failed: nothing more is stored or confirmed');
    this.failed.emit(error instanceof Error ? error : new Error(messageOf(error)));
  }

  private async finish(): Promise<void> {
    const { journal, spill, uptime } = this.shelf;
    this.disk.giveUp();
    this.context.loader.stop();
    this.context.intake.flush();
    this.downtime.stop();
    await Promise.all([this.reclaimer?.stop(), this.scrubber?.stop(), this.mirror.close()]);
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
  const { disk, segmentBytes = 8 * MIB, cacheBytes = 16 * MIB, congestionBytes = 4 * MIB } = options;
  const store = new SegmentStore({ ...options, segmentBytes, cacheBytes, congestionBytes });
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
