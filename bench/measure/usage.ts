import { readFileSync } from 'node:fs';
import type { BrokerProcess } from '../cluster/broker-process.ts';

/** Linux counts CPU time for /proc in hundredths of a second, whatever its own tick is. */
const TICK_MS = 10;

/** What a process has used so far, all its threads together, as Linux counts it. */
export interface Usage {
  readonly atMs: number;
  readonly cpuMs: number;
  readonly residentBytes: number;
  readonly writtenBytes: number;
}

export function usageOf({ pid }: Pick<BrokerProcess, 'pid'>): Usage {
  const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  const [user, system] = (read('stat').split(') ').at(-1) as string).split(' ').slice(11, 13);
  return {
    atMs: performance.now(),
    cpuMs: (Number(user) + Number(system)) * TICK_MS,
    residentBytes: Number(/^VmRSS:\s+(\d+) kB/m.exec(read('status'))?.[1]) * 1024,
    writtenBytes: Number(/^write_bytes: (\d+)/m.exec(read('io'))?.[1]),
  };
}

/** Starts to watch processes. The function returned says what each has used since, and how large it is now. */
export function watchUsage(
  processes: readonly Pick<BrokerProcess, 'pid'>[],
): () => { corePercent: number; residentBytes: number; writtenBytes: number }[] {
  const starts = processes.map((each) => ({ each, from: usageOf(each) }));
  return () =>
    starts.map(({ each, from }) => {
      const to = usageOf(each);
      return {
        corePercent: (100 * (to.cpuMs - from.cpuMs)) / (to.atMs - from.atMs),
        residentBytes: to.residentBytes,
        writtenBytes: to.writtenBytes - from.writtenBytes,
      };
    });
}
