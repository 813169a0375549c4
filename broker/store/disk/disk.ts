/** A file that is open for writing at its end. Its calls must not overlap. */
export interface Appender {
  write(buffers: readonly Buffer[]): Promise<void>;
  /** Makes the file's length and bytes survive a power cut. Its name needs `Disk.syncDirectory`. */
  sync(): Promise<void>;
  close(): Promise<void>;
}

/**
 * All the store's I/O: one flat directory, real or simulated. A power cut may lose, tear or reorder whatever wasn't
 * synced, names included. Errors carry the system's `code`, such as ENOENT, ENOSPC or EIO.
 */
export interface Disk {
  /** Where it is, for messages to the operator. */
  readonly location: string;
  /** The length of each file, by name. */
  list(): Promise<Map<string, number>>;
  /**
   * Fills `into` from that offset, and gives the part that was filled: less at the end of the file. An `uncached`
   * read goes to the device if it can, and must not overlap another.
   */
  read(name: string, offset: number, into: Buffer, how?: 'uncached'): Promise<Buffer>;
  /**
   * Creates the file if need be, and cuts it to `keepBytes`, which is at most its length. `isSynced` says that a sync
   * will follow each write, so that the write may do its work.
   */
  append(name: string, keepBytes: number, isSynced?: boolean): Promise<Appender>;
  /** Replaces `to` in one step. */
  rename(from: string, to: string): Promise<void>;
  /** Succeeds also if there is no such file. */
  remove(name: string): Promise<void>;
  syncDirectory(): Promise<void>;
  /** Gives up the directory. It may be called again. */
  close(): Promise<void>;
}

export interface WritableDisk extends Pick<Disk, 'rename' | 'remove' | 'syncDirectory'> {
  /** A write's buffers may be kept until the next sync, so `isSynced` must be false for a file that gets none. */
  append(name: string, keepBytes: number, isSynced?: boolean): Promise<Appender>;
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** For `catch`: throws every error but that one again. */
export function unless(code: string): (error: unknown) => undefined {
  return (error) => {
    if (codeOf(error) !== code) throw error;
  };
}

/** For `catch` after a read: throws the error again unless the bytes are gone. A lack of descriptors or memory passes. */
export function unlessLost(error: unknown): undefined {
  if (!['ENOENT', 'EIO', 'EBADMSG'].includes(codeOf(error) ?? '')) throw error;
}

/** Leaves a file with its first `keepBytes` and then `buffers`, synced. */
export async function writeSynced(
  disk: WritableDisk,
  name: string,
  keepBytes: number,
  buffers: readonly Buffer[],
): Promise<void> {
  const file = await disk.append(name, keepBytes);
  try {
    if (buffers.length > 0) await file.write(buffers);
    await file.sync();
  } finally {
    await file.close();
  }
}
