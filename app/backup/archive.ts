/**
 * Writes and checks a backup file: a line with its version, a line of JSON (the manifest), the files' bytes, and the
 * SHA-256 of all that. Every version keeps the first line and the checksum, so that an older oigy can tell a newer
 * backup from a damaged one.
 */
import { createHash } from 'node:crypto';
import { read } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { SetupError } from '../../runtime/index.ts';
import { type Manifest, parseManifest } from './manifest.ts';
import type { PinnedFile } from './snapshot.ts';

const MAGIC = 'oigy backup ';
const VERSION = 1;
const CHECKSUM_BYTES = 32;
const CHUNK_BYTES = 1024 * 1024;
const LONGEST_HEAD_BYTES = 16 * 1024 * 1024;

/** Reads a range of an open file in chunks. `name` is for the error if the file ends early. */
export async function* chunksOf(
  name: string,
  descriptor: number,
  start: number,
  bytes: number,
): AsyncGenerator<Buffer> {
  for (let at = 0; at < bytes; ) {
    const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, bytes - at));
    const { bytesRead } = await promisify(read)(descriptor, chunk, 0, chunk.length, start + at);
    if (bytesRead === 0) throw new SetupError(`${name} became shorter while it was read: try again`);
    at += bytesRead;
    yield chunk.subarray(0, bytesRead);
  }
}

export async function* encodeArchive(
  manifest: Manifest,
  files: readonly PinnedFile[],
): AsyncGenerator<Buffer> {
  const head = Buffer.from(`${MAGIC}${VERSION}\n${JSON.stringify(manifest)}\n`);
  const checksum = createHash('sha256').update(head);
  yield head;
  for (const { path, descriptor, bytes } of files) {
    for await (const chunk of chunksOf(path, descriptor, 0, bytes)) {
      checksum.update(chunk);
      yield chunk;
    }
  }
  yield checksum.digest();
}

/** Verifies the checksum of the whole backup. Returns its manifest, and the offset of the first file's bytes. */
export async function checkArchive(
  name: string,
  descriptor: number,
  fileBytes: number,
): Promise<{ manifest: Manifest; start: number }> {
  const head = await buffer(chunksOf(name, descriptor, 0, Math.min(fileBytes, LONGEST_HEAD_BYTES)));
  if (head.toString('latin1', 0, MAGIC.length) !== MAGIC)
    throw new SetupError(`${name} is not a backup that oigy made`);
  const damaged = new SetupError(`${name} is damaged or cut short: use another backup`);
  const end = Math.max(0, fileBytes - CHECKSUM_BYTES);
  const checksum = createHash('sha256');
  for await (const chunk of chunksOf(name, descriptor, 0, end)) checksum.update(chunk);
  if (!checksum.digest().equals(await buffer(chunksOf(name, descriptor, end, fileBytes - end))))
    throw damaged;
  const second = head.indexOf('\n') + 1;
  if (head.toString('latin1', MAGIC.length, second - 1) !== String(VERSION))
    throw new SetupError(`${name} was made by a newer oigy: upgrade this one`);
  const start = head.indexOf('\n', second) + 1;
  const manifest = parseManifest(head.toString('utf8', second, start), end - start);
  if (manifest === undefined) throw damaged;
  return { manifest, start };
}
