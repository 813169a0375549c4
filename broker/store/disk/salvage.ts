import { codeOf, type Disk, unlessLost } from './disk.ts';

/** The unit in which the kernel reads, and so fails to. */
const PAGE_BYTES = 4096;
/** A failing read can take seconds, so a disk that is dead throughout isn't asked for every page. */
const MOST_BAD_PAGES = 64;

/**
 * After a failed read, reads the same bytes a page at a time, so that one bad sector doesn't cost them all.
 * What can't be read is left as zeros, which no checksum accepts.
 */
export async function salvage(disk: Disk, name: string, offset: number, into: Buffer): Promise<Buffer> {
  into.fill(0);
  let badPages = 0;
  for (let at = 0; at < into.length && badPages < MOST_BAD_PAGES; ) {
    const page = into.subarray(at, at + PAGE_BYTES - ((offset + at) % PAGE_BYTES));
    try {
      await disk.read(name, offset + at, page);
    } catch (error) {
      unlessLost(error);
      page.fill(0);
      if (codeOf(error) === 'ENOENT') break;
      badPages++;
    }
    at += page.length;
  }
  return into;
}
