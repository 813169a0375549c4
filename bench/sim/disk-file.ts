import type { Random } from '../../runtime/index.ts';

/** The sizes in which a write may be torn. The small ones tear even the short writes of a simulated run. */
const SECTOR_BYTES = [8, 64, 512, 4096];

/** One file of a `SimDisk`: the bytes that a reader sees, and those that a power cut can't take. */
export class SimFile {
  /** Bytes are never changed in place, so views of them serve as snapshots. */
  private storage: Buffer;
  private length: number;
  synced: Buffer;
  /** Up to here, the file is as it was synced. */
  private cleanBytes: number;
  /** A failed sync gave these bytes up. As on Linux, they can still be read, and no later sync writes them. */
  private abandoned: { readonly start: number; readonly end: number } | undefined;

  constructor(bytes: Buffer = Buffer.alloc(0)) {
    this.storage = bytes;
    this.synced = bytes;
    this.length = bytes.length;
    this.cleanBytes = bytes.length;
  }

  get bytes(): Buffer {
    return this.storage.subarray(0, this.length);
  }

  append(bytes: Buffer): void {
    if (this.length + bytes.length > this.storage.length)
      this.storage = Buffer.concat([this.bytes], this.length * 2 + bytes.length);
    this.length += bytes.copy(this.storage, this.length);
  }

  truncate(length: number): void {
    if (length >= this.length) return;
    this.storage = this.storage.subarray(0, length);
    this.length = length;
    this.cleanBytes = Math.min(this.cleanBytes, length);
    const { abandoned } = this;
    this.abandoned =
      abandoned && abandoned.start < length
        ? { ...abandoned, end: Math.min(abandoned.end, length) }
        : undefined;
  }

  sync(): void {
    const { abandoned } = this;
    this.synced = abandoned ? Buffer.from(this.bytes).fill(0, abandoned.start, abandoned.end) : this.bytes;
    this.cleanBytes = this.length;
  }

  failSync(): void {
    this.abandoned = { start: this.abandoned?.start ?? this.cleanBytes, end: this.length };
  }

  /**
   * The file after a power cut. Of the unsynced bytes it keeps none, all, a prefix, or random sectors (outcomes 0 to
   * 3).
   */
  afterPowerCut(random: Random): SimFile {
    const { synced, cleanBytes, length } = this;
    if (cleanBytes === length && synced.length === length) return new SimFile(synced);
    const outcome = random.below(4);
    if (outcome === 0) return new SimFile(synced);
    const end =
      outcome === 1 || random.below(2) === 0 ? length : cleanBytes + random.below(length - cleanBytes + 1);
    const found = Buffer.alloc(end, random.below(2) === 0 ? 0 : random.below(256));
    synced.copy(found);
    const sectorBytes = SECTOR_BYTES[random.below(SECTOR_BYTES.length)] as number;
    const written = outcome === 2 ? cleanBytes + random.below(end - cleanBytes + 1) : end;
    for (let start = cleanBytes; start < written; start += sectorBytes) {
      if (outcome !== 3 || random.below(3) > 0)
        this.storage.copy(found, start, start, Math.min(start + sectorBytes, written));
    }
    return new SimFile(found);
  }
}
