/** Runs a target in a thread of its own, so that a case that hangs or eats memory can be stopped and named. */
import { once } from 'node:events';
import { inspect } from 'node:util';
import { parentPort, Worker } from 'node:worker_threads';
import { seededRandom } from '../../runtime/index.ts';
import type { Round } from './target.ts';

const HEAP_MB = 256;
/** A simulated federation then dies young, and the collector has little to copy. */
const YOUNG_MB = 192;
/** Buffers are outside the heap. The largest that a parser may ask for is a lane's frame, and its copy's slack. */
const LARGEST_BUFFER_BYTES = 48 * 2 ** 20;
const LARGEST_RSS_BYTES = 768 * 2 ** 20;
const LOOK_MS = 50;
const MOST_FAILURES = 12;
const MOST_CASES_WITH_STACKS = 100_000;

export interface Job {
  readonly target: string;
  readonly seed: number;
  readonly cases: number;
  /** The processor time that one case may take. Unlike the wall clock, it doesn't grow on a busy machine. */
  readonly workMs: number;
}

export interface Failure {
  readonly seed: number;
  readonly text: string;
}

/** Places in the array that both threads see. */
const [SEED, TAKEN, REFUSED] = [0, 1, 2];

const cpuMs = () => Object.values(process.cpuUsage()).reduce((sum, us) => sum + us) / 1000;

/** Keeps its thread from one job to the next, unless it had to be stopped. */
export class Watcher {
  private worker: Worker | undefined;

  constructor(private readonly program: URL) {}

  /** The signal ends it early, with the counts so far. */
  async run(job: Job, report: (failure: Failure) => void, signal: AbortSignal) {
    this.worker ??= new Worker(this.program, {
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB, maxYoungGenerationSizeMb: YOUNG_MB },
    });
    const { worker } = this;
    const progress = new Float64Array(new SharedArrayBuffer(24));
    let watch: NodeJS.Timeout | undefined;
    progress[SEED] = -1;
    const fatal = await new Promise<string | undefined>((end) => {
      let last = { mark: '', cpuMs: 0 };
      watch = setInterval(() => {
        if (signal.aborted) end(undefined);
        const mark = progress.join();
        if (mark !== last.mark || progress[SEED] < 0) last = { mark, cpuMs: cpuMs() };
        if (cpuMs() - last.cpuMs > job.workMs) end(`a case took over ${job.workMs} ms of processor time`);
        if (process.memoryUsage.rss() > LARGEST_RSS_BYTES)
          end(`the process grew past ${LARGEST_RSS_BYTES} bytes`);
      }, LOOK_MS);
      worker.on('error', (error) => end(error.stack ?? String(error)));
      worker.on('exit', () => end('a case waits for something that never comes'));
      worker.on('message', (failure?: Failure) => (failure ? report(failure) : end(undefined)));
      worker.postMessage({ job, progress });
    });
    clearInterval(watch);
    worker.removeAllListeners('message').removeAllListeners('exit').removeAllListeners('error');
    if (fatal !== undefined) {
      report({ seed: Math.max(job.seed, progress[SEED]), text: fatal });
      await this.stop();
    }
    return { taken: progress[TAKEN], refused: progress[REFUSED] };
  }

  async stop() {
    await this.worker?.on('error', () => {}).terminate();
    this.worker = undefined;
  }
}

function capBuffers(fail: (error: unknown) => void) {
  for (const name of ['alloc', 'allocUnsafe', 'allocUnsafeSlow']) {
    const allocate = Buffer[name];
    Buffer[name] = (size: number, fill?: unknown, encoding?: unknown) => {
      if (size <= LARGEST_BUFFER_BYTES) return allocate(size, fill, encoding);
      const error = new RangeError(`a buffer of ${size} bytes was asked for`);
      // The parser may swallow the error.
      fail(error);
      throw error;
    };
  }
}

/** The thread's side. It goes on after a failure, and reports each kind once. */
export async function serveWatcher(load: (target: string) => Promise<Round>) {
  let fail = (_error: unknown) => {};
  capBuffers((error) => fail(error));
  process.on('unhandledRejection', (error) => fail(error));
  for (;;) {
    // While a job runs nothing listens, so a case that waits in vain ends the thread.
    const [{ job, progress }] = await once(parentPort!, 'message');
    const round = await load(job.target);
    // Most cases end in an error, and its stack is what costs most. The replay shows it.
    Error.stackTraceLimit = job.cases > MOST_CASES_WITH_STACKS ? 0 : 12;
    const kinds = new Set<string>();
    let failed = 0;
    fail = (error) => {
      failed++;
      const text = (error as Error).stack ?? inspect(error);
      const kind =
        text
          .match(/\n +at .*/g)
          ?.slice(0, 3)
          .join() ?? text.replace(/\d+/g, '');
      if (!kinds.has(kind)) parentPort!.postMessage({ seed: progress[SEED], text });
      kinds.add(kind);
    };
    const tally = (outcome: string) => progress[outcome === 'taken' ? TAKEN : REFUSED]++;
    const isOver = () =>
      progress[TAKEN] + progress[REFUSED] + failed >= job.cases || kinds.size >= MOST_FAILURES;
    for (progress[SEED] = job.seed; !isOver(); progress[SEED]++) {
      try {
        const running = round(seededRandom(progress[SEED]), tally);
        if (running !== undefined) await running;
      } catch (error) {
        fail(error);
      }
    }
    parentPort!.postMessage(undefined);
  }
}
