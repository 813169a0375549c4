/**
 * A second copy of the named values, in a file of its own. Without it, the loss of one segment would take the queues,
 * bindings, users and members that had changed since the last checkpoint.
 */
import { messageOf, type Runtime } from '../../../runtime/index.ts';
import { encodeCheckpoint, MIRROR_NAME, type SegmentLog, UNFINISHED_SUFFIX } from '../log/index.ts';
import { type Disk, writeSynced } from '../disk/index.ts';
import type { StoredMeta } from '../meta.ts';
import { BackgroundJob } from './background-job.ts';

const DELAY_MS = 500;
/** The file is written whole each time, so a large one is written less often: 16 KB a second at most. */
const BYTES_PER_MS = 16;
const RETRY_MS = 5000;

export class Mirror {
  readonly job: BackgroundJob;
  private notBeforeMs = -Infinity;

  constructor(
    private readonly runtime: Runtime,
    private readonly disk: Disk,
    private readonly journal: SegmentLog,
    private readonly meta: StoredMeta,
  ) {
    const delayMs = (): number => Math.max(DELAY_MS, this.notBeforeMs - runtime.clock.now());
    this.job = new BackgroundJob(runtime.clock, () => this.write(), delayMs);
  }

  /** Writes what is left to write, unless the journal has stopped. */
  async close(): Promise<void> {
    await this.job.stop();
    if (this.job.isRequested) await this.write();
  }

  private async write(): Promise<void> {
    const { disk, journal, meta } = this;
    const { clock, log } = this.runtime;
    const unfinished = MIRROR_NAME + UNFINISHED_SUFFIX;
    const buffers = encodeCheckpoint(journal.head, meta.changedAtMs, [], [meta]);
    // The file must never be ahead of the journal, or a start would take that for a loss.
    if (!(await journal.flush())) return;
    try {
      await writeSynced(disk, unfinished, 0, buffers);
      await disk.rename(unfinished, MIRROR_NAME);
      await disk.syncDirectory();
      this.notBeforeMs = clock.now() + buffers.reduce((sum, { length }) => sum + length, 0) / BYTES_PER_MS;
    } catch (error) {
      // Nothing waits for this file. If the disk is full or has failed, the journal finds that out too.
      log.debug({ file: MIRROR_NAME, error: messageOf(error) }, 'a write failed and will be tried again');
      this.job.request();
      this.notBeforeMs = clock.now() + RETRY_MS;
      await disk.remove(unfinished).catch(() => {});
    }
  }
}
