/** The file `links` in the data directory, which keeps what a broker knows of its site's links across restarts. */
import { join } from 'node:path';
import { type Log, messageOf, type Runtime, Throttle } from '../../runtime/index.ts';
import { readIfThere, withChecksum, withoutChecksum, writePrivate } from '../data-directory/index.ts';
import type { Statements } from './budgets.ts';
import type { Sighting } from './history.ts';
import type { SavedLedger } from './ledger.ts';

const FILE = 'links';
/** Flash wears, so an ordinary change waits this long for others. An urgent one has the faster pace. */
const USUAL_PACE = { burst: 1, intervalMs: 10 * 60_000 };
const URGENT_PACE = { burst: 4, intervalMs: 10_000 };

export interface SavedLinks {
  /** The site that the broker belonged to. At another one, none of this applies. */
  readonly site: string;
  readonly ledger: SavedLedger;
  readonly budgets: Statements;
  readonly history: readonly Sighting[];
}

/** A file that can't be read is no reason to stay down, and the site's other brokers have the same figures. */
export async function readSavedLinks(directory: string, log: Log): Promise<SavedLinks | undefined> {
  try {
    const bytes = await readIfThere(join(directory, FILE));
    return bytes && (JSON.parse(withoutChecksum(bytes).toString()) as SavedLinks);
  } catch (error) {
    log.warn(
      { cause: messageOf(error) },
      "the links' byte counts can't be read: taking those of the site's other brokers",
    );
    return undefined;
  }
}

/** Writes the file seldom, and never twice at once. */
export class LinksFile {
  private readonly usual: Throttle;
  private readonly urgent: Throttle;
  private writing: Promise<void> = Promise.resolve();
  private isChanged = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly directory: string,
    private readonly contents: () => SavedLinks,
  ) {
    this.usual = new Throttle(runtime.clock, () => this.write(), USUAL_PACE);
    this.urgent = new Throttle(runtime.clock, () => this.write(), URGENT_PACE);
  }

  changed(isUrgent: boolean): void {
    this.isChanged = true;
    (isUrgent ? this.urgent : this.usual).request();
  }

  /** Resolves once the last changes are on disk. */
  close(): Promise<void> {
    this.usual.stop();
    this.urgent.stop();
    this.write();
    return this.writing;
  }

  private write(): void {
    this.writing = this.writing.then(async () => {
      if (!this.isChanged) return;
      this.isChanged = false;
      try {
        await writePrivate(this.directory, FILE, withChecksum(Buffer.from(JSON.stringify(this.contents()))));
      } catch (error) {
        this.runtime.log.error({ cause: messageOf(error) }, "the links' byte counts can't be saved");
        this.changed(false);
      }
    });
  }
}
