/**
 * Captures the files of a running broker at one moment, as a kill would have left them. A broker only appends to files,
 * replaces them by renaming, and removes them. So an open descriptor and a length pin a file's contents.
 */
import { closeSync, fstatSync, openSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { SetupError } from '../../runtime/index.ts';

export const STORE = 'store';
const MOST_ROUNDS = 1000;
/** Transient messages, unfinished writes and damage that was set aside. A start reads none of them. */
const NEEDLESS = /^store\/(spill-|lock)|\.(new|damaged|partial)$/;

export interface PinnedFile {
  readonly path: string;
  readonly descriptor: number;
  readonly bytes: number;
}

function pathsIn(directory: string): string[] {
  return ['', `${STORE}/`]
    .flatMap((folder) => readdirSync(join(directory, folder)).map((name) => folder + name))
    .filter(
      (path) =>
        !NEEDLESS.test(path) &&
        statSync(join(directory, path), { throwIfNoEntry: false })?.isFile() !== false,
    )
    .sort();
}

/** Opens all files, and tries again until none was added or replaced meanwhile. It is synchronous, to be quick. */
export class Snapshot {
  private readonly open = new Map<string, number>();

  constructor(private readonly directory: string) {}

  take(): PinnedFile[] {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const paths = pathsIn(this.directory);
      if (!paths.every((path) => this.isPinned(path) || this.pin(path))) continue;
      // Lengths are read newest first. A segment is written only once the one before is complete, so no gap is copied.
      const files = paths.toReversed().map((path) => {
        const descriptor = this.open.get(path) as number;
        return { path, descriptor, bytes: fstatSync(descriptor).size };
      });
      const isSame = pathsIn(this.directory).join('\n') === paths.join('\n');
      if (isSame && paths.every((path) => this.isPinned(path))) return files.reverse();
    }
    throw new SetupError(`the files of ${this.directory} change too fast to be copied: try again`);
  }

  close(): void {
    for (const descriptor of this.open.values()) closeSync(descriptor);
    this.open.clear();
  }

  private isPinned(path: string): boolean {
    const descriptor = this.open.get(path);
    const named = statSync(join(this.directory, path), { bigint: true, throwIfNoEntry: false });
    return descriptor !== undefined && named?.ino === fstatSync(descriptor, { bigint: true }).ino;
  }

  private pin(path: string): boolean {
    const replaced = this.open.get(path);
    try {
      this.open.set(path, openSync(join(this.directory, path), 'r'));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return false;
      throw error;
    }
    if (replaced !== undefined) closeSync(replaced);
    return true;
  }
}
