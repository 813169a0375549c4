/** Reads a process's use of resources from Linux's /proc, and the size of its data directory. */
import { readdirSync, readFileSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';

/** Linux counts CPU time for /proc in hundredths of a second, whatever its own tick is. */
const TICK_MS = 10;

/** What a process has used so far, all its threads together, as Linux counts it. */
export interface Usage {
  readonly cpuMs: number;
  readonly residentBytes: number;
  readonly writtenBytes: number;
  readonly descriptors: number;
}

/** Undefined if the process has ended, or the system has no /proc. */
export function usageOf(pid: number | undefined): Usage | undefined {
  const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  try {
    const [user, system] = (read('stat').split(') ').at(-1) as string).split(' ').slice(11, 13);
    const residentBytes = Number(/^VmRSS:\s+(\d+) kB/m.exec(read('status'))?.[1]) * 1024;
    if (Number.isNaN(residentBytes)) return undefined;
    return {
      cpuMs: (Number(user) + Number(system)) * TICK_MS,
      residentBytes,
      writtenBytes: Number(/^write_bytes: (\d+)/m.exec(read('io'))?.[1]),
      descriptors: readdirSync(`/proc/${pid}/fd`).length,
    };
  } catch {
    return undefined;
  }
}

/** The total size of the files under a directory. Files that vanish during the scan count as empty. */
export async function bytesIn(directory: string): Promise<number> {
  const names = await readdir(directory, { recursive: true }).catch(() => []);
  const files = await Promise.all(names.map((name) => stat(join(directory, name)).catch(() => undefined)));
  return files.reduce((sum, file) => sum + (file?.isFile() ? file.size : 0), 0);
}
