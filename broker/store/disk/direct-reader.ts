import { constants, type FileHandle, open } from 'node:fs/promises';
import { codeOf } from './disk.ts';

/** Direct reads need their offset, their length and their place in memory to be multiples of the device's block. */
const BLOCK_BYTES = 4096;
const WINDOW_BYTES = 16 * BLOCK_BYTES;
/** Every buffer starts at a multiple of this. */
const ALLOCATION_BYTES = 8;

/** Reads with O_DIRECT, for the scrubber. The kernel's cache may hold sound bytes long after the device's have rotted. */
export class DirectReader {
  private window: Buffer | undefined;
  private isRefused = constants.O_DIRECT === undefined;

  /** As `Disk.read`, or undefined if the file system has no direct reads. Calls must not overlap. */
  async read(path: string, offset: number, into: Buffer): Promise<Buffer | undefined> {
    if (this.isRefused) return undefined;
    let file: FileHandle | undefined;
    try {
      file = await open(path, constants.O_RDONLY | constants.O_DIRECT);
      let filled = 0;
      while (filled < into.length) {
        const skipped = (offset + filled) % BLOCK_BYTES;
        const bytes = await this.readWindow(file, offset + filled - skipped);
        filled += bytes.subarray(skipped).copy(into, filled);
        if (bytes.length < WINDOW_BYTES) break;
      }
      return into.subarray(0, filled);
    } catch (error) {
      if (codeOf(error) !== 'EINVAL') throw error;
      this.isRefused = true;
      return undefined;
    } finally {
      await file?.close();
    }
  }

  /** Node doesn't tell where a buffer is in memory, so an aligned part of one is found by trial. */
  private async readWindow(file: FileHandle, position: number): Promise<Buffer> {
    const memory = (this.window ??= Buffer.allocUnsafeSlow(WINDOW_BYTES + BLOCK_BYTES));
    try {
      return memory.subarray(0, (await file.read(memory, 0, WINDOW_BYTES, position)).bytesRead);
    } catch (error) {
      if (codeOf(error) !== 'EINVAL' || memory.length === WINDOW_BYTES) throw error;
      this.window = memory.subarray(ALLOCATION_BYTES);
      return this.readWindow(file, position);
    }
  }
}
