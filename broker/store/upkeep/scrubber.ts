/** Reads the store's files again and again, slowly, so that damage is found while another broker still has a sound copy. */
import { messageOf, type Runtime } from '../../../runtime/index.ts';
import {
  CHECKPOINT_NAMES,
  decodeCheckpoint,
  decodeFileHeader,
  FILE_HEADER_BYTES,
  findFrames,
  MIRROR_NAME,
  type Segment,
  type SegmentLog,
} from '../log/index.ts';
import { type Disk, unlessLost } from '../disk/index.ts';
import { BackgroundJob } from './background-job.ts';

/** The pause between passes, and before the first, since opening the store has just read everything. */
const REST_MS = 5 * 60_000;
/** A pass takes about four hours for each gigabyte. */
const BYTES_PER_MS = 64;
const READ_BYTES = 256 * 1024;

interface ScrubberOptions {
  readonly runtime: Runtime;
  readonly disk: Disk;
  readonly journal: SegmentLog;
  /** Called with the name of each damaged file. A segment has been marked as damaged by then. */
  readonly found: (name: string) => void;
}

function isSound(segment: Segment, start: number, end: number, bytes: Buffer): boolean {
  if (start === 0 && decodeFileHeader(bytes) === undefined) return false;
  const framed = findFrames(bytes, start, segment).reduce((sum, frame) => sum + frame.end - frame.start, 0);
  return framed === end - Math.max(start, FILE_HEADER_BYTES);
}

export class Scrubber {
  /** Each run makes one read, and requests the next. */
  readonly job: BackgroundJob;
  private reads = this.pass();
  private delayMs = REST_MS;

  constructor(private readonly options: ScrubberOptions) {
    this.job = new BackgroundJob(options.runtime.clock, this.step.bind(this), () => this.delayMs);
  }

  private async step(): Promise<void> {
    const read = await this.reads.next().catch((error: unknown) => {
      this.options.runtime.log.warn({ error: messageOf(error) }, 'a read failed and will be tried again');
    });
    if (read?.done !== false) this.reads = this.pass();
    this.delayMs = read?.done === false ? read.value / BYTES_PER_MS : REST_MS;
    this.job.request();
  }

  /** Yields the size of each read. */
  private async *pass(): AsyncGenerator<number> {
    for (const name of [...CHECKPOINT_NAMES, MIRROR_NAME]) {
      // The file may be replaced between the listing and the read, so it gets a second look.
      const bytes = (await this.wholeSize(name)) ?? (await this.wholeSize(name));
      if (bytes === undefined) this.report(name);
      yield bytes ?? 0;
    }
    for (const segment of Array.from(this.options.journal.segments.values())) yield* this.scrub(segment);
  }

  private async *scrub(segment: Segment): AsyncGenerator<number> {
    const { journal } = this.options;
    // It may be cut down or removed at any time.
    const has = (bytes: number): boolean =>
      !segment.damaged && journal.segments.has(segment.number) && segment.writtenBytes >= bytes;
    for (let start = 0; has(start + 1); ) {
      const { end } = segment.blockAround(Math.min(start + READ_BYTES, segment.writtenBytes - 1));
      const bytes = await this.read(segment.name, start, end - start);
      if (has(end) && !isSound(segment, start, end, bytes)) {
        journal.markDamaged(segment);
        this.report(segment.name);
      }
      yield end - start;
      start = end;
    }
  }

  /** The size of a file in the format of a checkpoint, or undefined unless it is whole. */
  private async wholeSize(name: string): Promise<number | undefined> {
    const length = (await this.options.disk.list()).get(name);
    // A store has no mirror until it has named values.
    if (length === undefined) return name === MIRROR_NAME ? 0 : undefined;
    return decodeCheckpoint(await this.read(name, 0, length))?.bytes;
  }

  /** What the disk has lost reads as nothing. */
  private async read(name: string, offset: number, length: number): Promise<Buffer> {
    const read = this.options.disk.read(name, offset, Buffer.allocUnsafeSlow(length), 'uncached');
    return (await read.catch(unlessLost)) ?? Buffer.alloc(0);
  }

  private report(file: string): void {
    this.options.runtime.log.error(
      { file },
      'a file of the store is damaged: what is sound is written again',
    );
    this.options.found(file);
  }
}
