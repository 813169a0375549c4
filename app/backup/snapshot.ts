/**
 * The files of a data directory at one moment, as a kill would have left them. A broker only appends to its files,
 * replaces them by renaming, and removes them. So an open file and its length pin its contents, whatever comes after.
 */
import { closeSync, fstatSync, openSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { SetupError } from '../../runtime/index.ts';

export const STORE = 'store';
const MOST_ROUNDS = 1000;
/** Transient messages, unfinished writes and damage that was set aside. A start reads none of them. */
const NEEDLESS = /^store\/(spill-|lock)|\.(new|damaged|partial)$/;

export interface Pinned {
  readonly path: string;
  readonly descriptor: number;
  readonly bytes: number;
}

/** Gives undefined if the file has gone meanwhile. */
function unlessGone<Result>(act: () => Result): Result | undefined {
  try {
    return act();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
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

/** It doesn't yield between its calls, to give the broker the least time to change anything. */
export class Snapshot {
  private readonly open = new Map<string, number>();

  constructor(private readonly directory: string) {}

  take(): Pinned[] {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const paths = pathsIn(this.directory);
      if (!paths.every((path) => this.isPinned(path) || this.pin(path))) continue;
      // The newest first: a segment is written to only once the one before it is complete.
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
    const descriptor = unlessGone(() => openSync(join(this.directory, path), 'r'));
    if (descriptor === undefined) return false;
    const replaced = this.open.get(path);
    if (replaced !== undefined) closeSync(replaced);
    this.open.set(path, descriptor);
    return true;
  }
}
