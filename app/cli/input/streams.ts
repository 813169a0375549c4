/** Reads a stream whole or line by line, and stops with an error at a limit, so that no input can fill memory. */
import { SetupError } from '../../../runtime/index.ts';

const tooLong = (what: string, mostBytes: number): SetupError =>
  new SetupError(`${what} is over the limit of ${mostBytes} bytes`);

export async function readAll(
  input: AsyncIterable<Buffer>,
  what: string,
  mostBytes: number,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of input) {
    bytes += chunk.length;
    if (bytes > mostBytes) throw tooLong(what, mostBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Yields the lines without their LF or CRLF. They stay bytes, since a body need not be text. */
export async function* linesOf(input: AsyncIterable<Buffer>, mostBytes: number): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let bytes = 0;
  const keep = (piece: Buffer): void => {
    bytes += piece.length;
    if (bytes > mostBytes) throw tooLong('a line', mostBytes);
    pieces.push(piece);
  };
  for await (const chunk of input) {
    let start = 0;
    for (let end = chunk.indexOf('\n'); end >= 0; start = end + 1, end = chunk.indexOf('\n', start)) {
      keep(chunk.subarray(start, end));
      const line = Buffer.concat(pieces);
      [pieces, bytes] = [[], 0];
      yield line.toString('latin1', line.length - 1) === '\r' ? line.subarray(0, -1) : line;
    }
    keep(chunk.subarray(start));
  }
  if (bytes > 0) yield Buffer.concat(pieces);
}
