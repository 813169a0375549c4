/** Cheap views of buffers, for the decoders on the path of a message. */
type ViewClass = new (memory: ArrayBufferLike, offset: number, length: number) => Buffer;

/** The class of all buffers, which `subarray` ends up calling. */
const View = (Buffer as unknown as { [Symbol.species]: ViewClass })[Symbol.species];
/** `view` keeps its latest buffer alive, so it caches only buffers, and underlying allocations, up to these sizes. */
const LARGEST_KEPT_BYTES = 256 * 1024;
const LARGEST_PINNED_BYTES = 1024 * 1024;

let latest: Buffer = Buffer.alloc(0);
let memory = latest.buffer;
let base = 0;

/**
 * Like `subarray`, for a range within the buffer. `subarray` reads the buffer's `ArrayBuffer` each time, which in Node
 * 20 costs more than making the view. This reads it once for a run of views of one buffer.
 */
export function view(buffer: Buffer, start: number, end: number): Buffer {
  if (buffer !== latest) {
    if (buffer.length > LARGEST_KEPT_BYTES) return buffer.subarray(start, end);
    const whole = buffer.buffer;
    if (whole.byteLength > LARGEST_PINNED_BYTES) return buffer.subarray(start, end);
    latest = buffer;
    memory = whole;
    base = buffer.byteOffset;
  }
  return new View(memory, base + start, end - start);
}

/** Comparing more than this takes longer than making a view. */
const LONGEST_REPEAT_BYTES = 32;
let repeated: Buffer = latest;
let repeatedFrom = latest;

/**
 * Like `view`, but returns the previous view if its bytes are equal, as a publisher's properties often are. A run of
 * messages from one buffer then shares one view, and is a quarter less for the garbage collector to move.
 */
export function repeatedView(buffer: Buffer, start: number, end: number): Buffer {
  const length = end - start;
  if (length > LONGEST_REPEAT_BYTES || buffer.length > LARGEST_KEPT_BYTES) return view(buffer, start, end);
  let unmatched = buffer === repeatedFrom && length === repeated.length ? length : -1;
  while (unmatched > 0 && buffer[start + unmatched - 1] === repeated[unmatched - 1]) unmatched--;
  if (unmatched !== 0) {
    const made = view(buffer, start, end);
    // Remember the view only if `view` found its buffer small enough to keep alive.
    if (buffer !== latest) return made;
    repeated = made;
    repeatedFrom = buffer;
  }
  return repeated;
}
