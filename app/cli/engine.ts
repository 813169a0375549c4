/**
 * V8's settings for a process that is a broker and nothing else. They are made here, as the program may be started
 * without flags, and so only those are of use that V8 reads as it goes. A broker in another program leaves them alone.
 */
import { constants, PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import type { Mesh } from '../../topology/index.ts';
import { BufferWatch } from './buffers.ts';

const MIB = 1024 * 1024;
/** For each half of the young generation. By itself V8 goes on to 16 MiB in Node 20, and to 64 MiB in Node 24. */
const SEMI_SPACE_BYTES = { thrifty: 4 * MIB, quick: 16 * MIB };
/** How far the old generation, with the socket buffers that it pins, may grow past what is live. 0 is V8's 300%. */
const GROWING_PERCENT = { thrifty: 40, quick: 0, bulky: 400 };
/** A heap this large has many queues or clients in it, and must not be let grow to several times that. */
const LARGE_HEAP_BYTES = 128 * MIB;
/** More than is in flight while consumers keep up, with small bodies and with large ones. */
const BACKLOG_BYTES = { small: 24 * MIB, bulky: 64 * MIB };
/** Traffic without a backlog must last for this many collections, a fraction of a second at full speed. */
const STEADY_COLLECTIONS = 48;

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

/**
 * A roomy heap makes messages that pass straight through a third cheaper, and costs 50 MB. So it is given to steady
 * traffic, and not to a backlog, whose pace the disk sets. V8 shrinks the heap again in quiet times.
 * `heldBytes` is the size of the messages that the broker holds.
 */
export function sizeHeap(heldBytes: () => number): void {
  let steady = 0;
  let flags = '';
  const buffers = new BufferWatch();
  const adjust = (): void => {
    const spaces = new Map(getHeapSpaceStatistics().map((space) => [space.space_name, space]));
    const young = spaces.get('new_space');
    const semiSpaceBytes = young === undefined ? 0 : young.space_used_size + young.space_available_size;
    const held = heldBytes();
    steady = semiSpaceBytes < SEMI_SPACE_BYTES.thrifty / 2 || held > BACKLOG_BYTES.small ? 0 : steady + 1;
    const isBulky = buffers.isBusy && held <= BACKLOG_BYTES.bulky;
    const mode = steady > STEADY_COLLECTIONS ? 'quick' : 'thrifty';
    const isLarge = (spaces.get('old_space')?.space_used_size ?? 0) > LARGE_HEAP_BYTES;
    // The young generation's greatest size is fixed at the start, but its rate of growth isn't.
    const factor = semiSpaceBytes < SEMI_SPACE_BYTES[mode] * 0.75 ? 2 : 1;
    const percent = GROWING_PERCENT[isLarge ? 'thrifty' : isBulky ? 'bulky' : mode];
    const wanted = `--semi-space-growth-factor=${factor} --heap-growing-percent=${percent}`;
    if (wanted !== flags) setFlagsFromString(wanted);
    flags = wanted;
  };
  new PerformanceObserver((list) => {
    if (list.getEntries().some(isFullCollection)) buffers.begin();
    buffers.collected();
    adjust();
  }).observe({ entryTypes: ['gc'] });
}
