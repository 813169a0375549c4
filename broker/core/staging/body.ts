import { messageOf } from '../../../runtime/index.ts';
import { BrokerError } from '../errors.ts';
import type { Account, Staging } from './staging.ts';

/** Bytes that may lie in several buffers, as a frame's payload does. */
export interface BodyPart {
  readonly size: number;
  copyPayload(target: Buffer, at: number): void;
}

/** What a body needs of its `StagingAccount`. */
interface BodyOwner extends Account {
  readonly staging: Staging;
  readonly bodies: Set<StagedBody>;
  readonly isAbandoned: boolean;
  count(bytes: number): void;
}

function copyOf(part: BodyPart): Buffer {
  const bytes = Buffer.allocUnsafe(part.size);
  part.copyPayload(bytes, 0);
  return bytes;
}

/**
 * A body that comes in parts. It is put together in memory while the budget allows, and in the spool otherwise.
 * Its promises reject with a `BrokerError` if the disk fails, and resolve without effect once it is released.
 */
export class StagedBody {
  length = 0;
  private readonly staging: Staging;
  private buffer: Buffer | undefined = undefined;
  /** The body's blocks in the spool file, once it has been written there. */
  private blocks: number[] | undefined = undefined;
  /** The latest write or read. Blocks mustn't go to another body while it is under way. */
  private busy: Promise<void> | undefined = undefined;
  private isReading = false;
  private isReleased = false;

  constructor(
    private readonly account: BodyOwner,
    private readonly leastBytes: number,
    private readonly mostBytes: number,
  ) {
    this.staging = account.staging;
  }

  get isSpooled(): boolean {
    return this.blocks !== undefined;
  }

  /** The body, or undefined if `load` is needed first. Don't keep it across a wait, since it may be unloaded again. */
  get bytes(): Buffer | undefined {
    return this.isReading || this.buffer === undefined || this.buffer.length < this.length
      ? undefined
      : this.buffer.subarray(0, this.length);
  }

  /** Adds the next part. If this returns a promise, read no more from the client until it resolves. */
  append(part: Buffer | BodyPart): Promise<void> | undefined {
    const offset = this.length;
    const isBuffer = Buffer.isBuffer(part);
    this.length += isBuffer ? part.length : part.size;
    const buffer = this.isSpooled ? undefined : this.roomFor(offset);
    if (buffer === undefined) return (this.busy = this.store(offset, isBuffer ? part : copyOf(part)));
    if (isBuffer) part.copy(buffer, offset);
    else part.copyPayload(buffer, offset);
    return undefined;
  }

  /** Takes a whole body that is in memory already, and shouldn't stay there. */
  spool(bytes: Buffer): Promise<void> {
    this.length = bytes.length;
    return (this.busy = this.store(0, bytes));
  }

  /** Brings a complete body back from the spool, once its turn has come and memory isn't short. */
  load(): Promise<void> {
    return (this.busy = Promise.resolve(this.busy).then(() => this.read()));
  }

  /** Gives up a loaded body's bytes. No other is loaded until it is released, or has had its time. */
  take(): Buffer {
    const { bytes = Buffer.alloc(0) } = this;
    this.setBuffer(undefined);
    return bytes;
  }

  /** Frees the body's memory. Its bytes are still in the spool. */
  unload(): void {
    this.staging.endLoad(this);
    this.setBuffer(undefined);
  }

  release(): void {
    if (this.isReleased) return;
    this.isReleased = true;
    this.account.bodies.delete(this);
    this.unload();
    this.staging.wake();
    const free = (): void => {
      this.staging.spool.release(this.blocks ?? []);
      this.staging.wake();
    };
    this.busy?.then(free, free);
  }

  /** Returns a buffer that holds `length` bytes and starts with the `filled` ones so far, if memory allows. */
  private roomFor(filled: number): Buffer | undefined {
    const old = this.buffer;
    if (old !== undefined && old.length >= this.length) return old;
    const bytes = Math.max(this.length, this.leastBytes, Math.min(2 * this.length, this.mostBytes));
    if (!this.staging.mayAllocate(bytes - (old?.length ?? 0))) return undefined;
    this.setBuffer(Buffer.allocUnsafe(bytes));
    old?.copy(this.buffer as Buffer, 0, 0, filled);
    return this.buffer;
  }

  private setBuffer(buffer: Buffer | undefined): void {
    this.account.count((buffer?.length ?? 0) - (this.buffer?.length ?? 0));
    this.buffer = buffer;
  }

  /** Puts a part that found no room in memory in the spool, or in memory after all if that has room first. */
  private async store(offset: number, part: Buffer): Promise<void> {
    const { staging, account } = this;
    account.count(part.length);
    try {
      while (!staging.mayWrite(account)) {
        if (account.isAbandoned) throw dropped('there is no room for it');
        await staging.change();
        if (this.isReleased) return;
        const buffer = this.isSpooled ? undefined : this.roomFor(offset);
        if (buffer !== undefined) return void part.copy(buffer, offset);
      }
      const blocks = (this.blocks ??= []);
      if (this.buffer !== undefined) {
        await staging.spool.write(blocks, 0, this.buffer.subarray(0, offset)).catch(diskFailed);
        this.setBuffer(undefined);
      }
      await staging.spool.write(blocks, offset, part).catch(diskFailed);
    } finally {
      account.count(-part.length);
    }
  }

  private async read(): Promise<void> {
    const { staging } = this;
    if (this.isReleased || this.bytes !== undefined) return;
    while (!staging.mayLoad(this)) {
      const { disk, memory } = staging.host.isShortOf;
      if (this.account.isAbandoned && (disk || memory)) throw dropped('publishers are blocked');
      await staging.change();
      if (this.isReleased) return;
    }
    // Looking at the memory may have raised an alarm, whose listeners may have ended the connection.
    if (this.isReleased) return staging.endLoad(this);
    const buffer = Buffer.allocUnsafe(this.length);
    this.isReading = true;
    this.setBuffer(buffer);
    await staging.spool.read(this.blocks ?? [], buffer).catch(diskFailed);
    this.isReading = false;
    if (!this.isReleased) staging.hasLoaded();
  }
}

function dropped(reason: string): BrokerError {
  return new BrokerError('RESOURCE_ERROR', `dropped a publish: ${reason}`);
}

function diskFailed(error: unknown): never {
  throw dropped(`the spool file failed (${messageOf(error)})`);
}
