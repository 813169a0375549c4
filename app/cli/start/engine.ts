/**
 * Tunes V8 for a process that is only a broker; one that is embedded in another program leaves V8 alone. The program
 * may be started without Node flags, so this uses only the flags that V8 still reads at run time. None is set
 * before the broker has started, since any change makes V8 refuse the code caches, Node's own as well.
 */
import { constants, PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import type { Mesh } from '../../../topology/index.ts';
import { BufferWatch } from './buffers.ts';
import { HeapPolicy } from './heap.ts';

/**
 * How long a function runs before it is optimised, by Node's major version. Unoptimised, a message costs several times
 * as much, and on V8's defaults a new broker stays so for thousands of messages. Node 20 counts bytes of bytecode
 * (67,584 by default). Node 24 counts calls, and its `late` is the default. Even lower values gained nothing more, nor did
 * compiling everything with Sparkplug or collecting type feedback from the first call.
 */
const OPTIMISER_FLAGS: Partial<Record<string, Record<'soon' | 'late', string>>> = {
  20: { soon: '--interrupt-budget=12000', late: '--interrupt-budget=600000' },
  24: {
    soon: '--invocation-count-for-maglev=100 --minimum-invocations-after-ic-update=30',
    late: '--invocation-count-for-maglev=400 --minimum-invocations-after-ic-update=500',
  },
};
const RECOVERY_MS = 10_000;

function optimise(when: 'soon' | 'late'): void {
  const flags = OPTIMISER_FLAGS[Number.parseInt(process.versions.node)];
  if (flags !== undefined) setFlagsFromString(flags[when]);
}

function isFullCollection(entry: object): boolean {
  return (entry as { detail?: { kind?: number } }).detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR;
}

/**
 * Has code optimised soon, except for a while after a broker is lost. A recovery runs much cold code a few thousand
 * times, and V8 would spend the cores on optimising it for little gain.
 */
export function paceOptimiser(mesh: Pick<Mesh, 'lost'>): void {
  let timer: NodeJS.Timeout | undefined;
  optimise('soon');
  mesh.lost.on(() => {
    optimise('late');
    clearTimeout(timer);
    timer = setTimeout(() => optimise('soon'), RECOVERY_MS).unref();
  });
}

/** Applies `HeapPolicy` after each garbage collection. `backlogBytes` is as in its `HeapState`. */
export function sizeHeap(
  collectYoung: () => void,
  backlogBytes: () => number,
  maxMemoryBytes?: number,
): void {
  const policy = new HeapPolicy(maxMemoryBytes);
  let flags = '';
  const buffers = new BufferWatch(collectYoung);
  const adjust = (): void => {
    const spaces = new Map(getHeapSpaceStatistics().map((space) => [space.space_name, space]));
    const young = spaces.get('new_space');
    const wanted = policy.flagsAfter({
      semiSpaceBytes: young === undefined ? 0 : young.space_used_size + young.space_available_size,
      oldBytes: spaces.get('old_space')?.space_used_size ?? 0,
      backlogBytes: backlogBytes(),
      areBuffersBusy: buffers.isBusy,
    });
    if (wanted !== flags) setFlagsFromString(wanted);
    flags = wanted;
  };
  new PerformanceObserver((list) => {
    if (list.getEntries().some(isFullCollection)) buffers.begin();
    buffers.collected();
    adjust();
  }).observe({ entryTypes: ['gc'] });
}
