/**
 * V8's settings for a process that is a broker and nothing else. They are made here, as the program may be started
 * without flags, and so only those are of use that V8 reads as it goes. A broker in another program leaves them alone.
 */
import { constants, PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import type { Mesh } from '../../../topology/index.ts';
import { BufferWatch } from './buffers.ts';
import { HeapPolicy } from './heap.ts';

/** How much of a function's bytecode runs between Node 20's looks at whether to optimise it. `soon` is V8's own. */
const INTERRUPT_BUDGET = { soon: 67_584, late: 600_000 };
const RECOVERY_MS = 10_000;

function optimise(when: keyof typeof INTERRUPT_BUDGET): void {
  if (process.versions.node.startsWith('20.'))
    setFlagsFromString(`--interrupt-budget=${INTERRUPT_BUDGET[when]}`);
}

function isFullCollection(entry: object): boolean {
  return (entry as { detail?: { kind?: number } }).detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR;
}

/** To be called before the broker's code is loaded. */
export function prepareEngine(): void {
  optimise('late');
  // Nearly all that a start allocates survives, which V8 would take for a reason to grow.
  setFlagsFromString('--semi-space-growth-factor=1');
}

/**
 * A start or a recovery runs much cold code a few thousand times. Node 20 would optimise all of it just then, on the
 * cores that it needs, and for little gain. At other times waiting would leave modest traffic on slow code for minutes.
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

/** `heldBytes` is the size of the messages that the broker holds. */
export function sizeHeap(heldBytes: () => number, maxMemoryBytes?: number): void {
  const policy = new HeapPolicy(maxMemoryBytes);
  let flags = '';
  const buffers = new BufferWatch();
  const adjust = (): void => {
    const spaces = new Map(getHeapSpaceStatistics().map((space) => [space.space_name, space]));
    const young = spaces.get('new_space');
    const wanted = policy.flagsAfter({
      semiSpaceBytes: young === undefined ? 0 : young.space_used_size + young.space_available_size,
      oldBytes: spaces.get('old_space')?.space_used_size ?? 0,
      heldBytes: heldBytes(),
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
