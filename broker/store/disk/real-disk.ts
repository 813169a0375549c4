import { constants, type FileHandle, lchown, mkdir, open, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { messageOf, realClock, SetupError, sleep } from '../../../runtime/index.ts';
import { DirectReader } from './direct-reader.ts';
import { type Appender, codeOf, type Disk, unless } from './disk.ts';
import { lockDirectory } from './lock.ts';

/** How long a write waits for a file descriptor before the disk counts as failed. */
const DESCRIPTOR_WAIT_MS = 30_000;
const DESCRIPTOR_RETRY_MS = 50;

/**
 * A write that syncs itself needs one trip to the thread pool in place of two. Only Linux is known to flush the
 * device's cache for it.
 */
const SYNCING = process.platform === 'linux' ? constants.O_DSYNC : 0;

/** Waits for a free file descriptor. Many clients can take them all for a while, and that is no disk failure. */
async function openForWriting(path: string, flags: number): Promise<FileHandle> {
  const untilMs = realClock.now() + DESCRIPTOR_WAIT_MS;
  for (;;) {
    try {
      return await open(path, constants.O_WRONLY | constants.O_CREAT | flags, 0o600);
    } catch (error) {
      const isCrowded = codeOf(error) === 'EMFILE' || codeOf(error) === 'ENFILE';
      if (!isCrowded || realClock.now() > untilMs) throw error;
    }
    await sleep(realClock, DESCRIPTOR_RETRY_MS);
  }
}

async function using<Result>(path: string, use: (file: FileHandle) => Promise<Result>): Promise<Result> {
  const file = await open(path, 'r');
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

/** When run as root, gives a new file to the owner of its directory. A service's user could not open it otherwise. */
async function inheritOwner(path: string): Promise<void> {
  if (process.getuid?.() !== 0) return;
  const { uid, gid } = await stat(dirname(path));
  if (uid !== 0) await lchown(path, uid, gid).catch(unless('EPERM'));
}

function appender(file: FileHandle, start: number, writesSync: boolean): Appender {
  let end = start;
  /** The first sync is always made, for what was cut off or written before the file was opened. */
  let needsSync = true;
  return {
    async write(buffers) {
      let rest = buffers;
      while (rest.length > 0) {
        const { bytesWritten } = await file.writev(rest as Buffer[], end);
        end += bytesWritten;
        // A write that fills the disk is short. The next one gives the error.
        const whole = bytesWritten === rest.reduce((sum, buffer) => sum + buffer.length, 0);
        rest = whole ? [] : [Buffer.concat(rest).subarray(bytesWritten)];
      }
    },
    async sync() {
      if (needsSync) await file.datasync();
      needsSync = !writesSync;
    },
    close: () => file.close(),
  };
}

/** The `Disk` of a real broker: a locked directory of the file system. */
class RealDisk implements Disk {
  private readonly direct = new DirectReader();
  private closed: Promise<void> | undefined;

  constructor(
    readonly location: string,
    private readonly directory: FileHandle,
    private readonly unlock: () => Promise<void>,
  ) {}

  async list(): Promise<Map<string, number>> {
    const lengths = new Map<string, number>();
    for (const name of await readdir(this.location)) {
      const status = await stat(join(this.location, name)).catch(unless('ENOENT'));
      if (status?.isFile()) lengths.set(name, status.size);
    }
    return lengths;
  }

  async read(name: string, offset: number, into: Buffer, how?: 'uncached'): Promise<Buffer> {
    const path = join(this.location, name);
    const direct = how === 'uncached' ? await this.direct.read(path, offset, into) : undefined;
    if (direct !== undefined) return direct;
    return using(path, async (file) => {
      let filled = 0;
      while (filled < into.length) {
        const { bytesRead } = await file.read(into, filled, into.length - filled, offset + filled);
        if (bytesRead === 0) break;
        filled += bytesRead;
      }
      return into.subarray(0, filled);
    });
  }

  async append(name: string, keepBytes: number, isSynced = false): Promise<Appender> {
    const flags = isSynced ? SYNCING : 0;
    const file = await openForWriting(join(this.location, name), flags);
    try {
      await inheritOwner(join(this.location, name));
      if ((await file.stat()).size > keepBytes) await file.truncate(keepBytes);
    } catch (error) {
      await file.close();
      throw error;
    }
    return appender(file, keepBytes, flags !== 0);
  }

  rename(from: string, to: string): Promise<void> {
    return rename(join(this.location, from), join(this.location, to));
  }

  remove(name: string): Promise<void> {
    return rm(join(this.location, name), { force: true });
  }

  syncDirectory(): Promise<void> {
    return this.directory.sync();
  }

  close(): Promise<void> {
    this.closed ??= this.unlock().then(() => this.directory.close());
    return this.closed;
  }
}

/** A new directory's own name must be synced too, or a power cut could take all that is in it. */
async function makeDirectory(path: string): Promise<void> {
  try {
    await mkdir(path, { mode: 0o700 });
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return;
    if (codeOf(error) !== 'ENOENT') throw error;
    await makeDirectory(dirname(path));
    // Another broker may be making the same parents.
    await mkdir(path, { mode: 0o700 }).catch(unless('EEXIST'));
  }
  await inheritOwner(path);
  // A parent that this user may write to but not read can't be opened.
  await using(dirname(path), (parent) => parent.sync()).catch(unless('EACCES'));
}

/** Creates the directory if need be, and locks it until `close` or the end of the process. */
export async function openRealDisk(directory: string): Promise<Disk> {
  const location = resolve(directory);
  let handle: FileHandle | undefined;
  try {
    await makeDirectory(location);
    handle = await open(location, constants.O_RDONLY | constants.O_DIRECTORY);
    return new RealDisk(location, handle, await lockDirectory(location, handle.fd));
  } catch (error) {
    await handle?.close();
    if (error instanceof SetupError) throw error;
    throw new SetupError(
      `Can't write to the data directory ${location} (${codeOf(error) ?? messageOf(error)}): ` +
        'give --data a directory that this user may write to, on a file system that can hold a Unix socket.',
    );
  }
}
