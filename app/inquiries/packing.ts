/** Compresses the JSON of questions and answers for a far link. Gzip's first byte tells it from plain JSON. */
import { gunzipSync, gzipSync } from 'node:zlib';

const GZIP_FIRST_BYTE = 0x1f;

type Scoped = { readonly vhost?: unknown; readonly queue?: Scoped } | null | undefined;

const vhostOf = (row: Scoped): unknown => row?.vhost ?? row?.queue?.vhost;

/** Compresses a text, unless that makes it longer. */
export function packed(...pieces: readonly string[]): Buffer {
  const plain = Buffer.from(pieces.join(''));
  const compressed = Buffer.concat(pieces.map((piece) => gzipSync(piece)));
  return compressed.length < plain.length ? compressed : plain;
}

/**
 * Compresses an answer. The rows of a list are grouped by vhost, and each group is a gzip member of its own, so that
 * the size can't tell one vhost's users how much their text resembles another's.
 */
export function packedAnswer(answer: unknown): Buffer {
  if (!Array.isArray(answer) || answer.length === 0) return packed(JSON.stringify({ answer }));
  const groups = new Map<unknown, Scoped[]>();
  for (const row of answer as Scoped[]) {
    const group = groups.get(vhostOf(row)) ?? [];
    groups.set(vhostOf(row), group);
    group.push(row);
  }
  return packed(
    ...Array.from(groups.values(), (rows, at) => {
      const [start, end] = [at === 0 ? '{"answer":[' : ',', at === groups.size - 1 ? ']}' : ''];
      return start + JSON.stringify(rows).slice(1, -1) + end;
    }),
  );
}

/** Parses JSON, compressed or not. Throws if it would be longer than `mostBytes`. */
export function unpacked(bytes: Buffer, mostBytes: number): unknown {
  const plain = bytes[0] === GZIP_FIRST_BYTE ? gunzipSync(bytes, { maxOutputLength: mostBytes }) : bytes;
  return JSON.parse(plain.toString());
}
