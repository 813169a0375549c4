import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { SpoolFile } from '../../broker/index.ts';

/** Opens a file and unlinks it at once, so that its space comes back however the process ends. */
async function openNameless(path: string): Promise<FileHandle> {
  const handle = await open(path, 'w+', 0o600);
  await rm(path, { force: true }).catch(() => {});
  return handle;
}

/** The file for accepted publishes that must wait and don't fit in memory. It is open only while it holds some. */
export function spoolFileIn(directory: string): SpoolFile {
  let opened: Promise<FileHandle> | undefined;
  const handle = (): Promise<FileHandle> =>
    (opened ??= openNameless(join(directory, 'spool.partial')).catch((error: unknown) => {
      opened = undefined;
      throw error;
    }));
  return {
    async write(bytes, position) {
      const file = await handle();
      for (let done = 0; done < bytes.length; )
        done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
    },
    async read(target, position) {
      const { bytesRead } = await (await handle()).read(target, 0, target.length, position);
      if (bytesRead < target.length) throw new Error('it is shorter than what was written');
    },
    discard() {
      opened?.then((file) => file.close()).catch(() => {});
      opened = undefined;
    },
  };
}
