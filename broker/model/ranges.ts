/** The most numbers in one chunk, two for each range. It bounds the cost of an edit, however many ranges there are. */
const CHUNK_LENGTH = 512;

/** The index of the first range in the chunk that ends after `value`. */
function rangeAfter(chunk: number[], value: number): number {
  let low = 0;
  let high = chunk.length >> 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((chunk[middle * 2 + 1] as number) > value) high = middle;
    else low = middle + 1;
  }
  return low * 2;
}

/** The general case of `RangeSet`: any number of sorted ranges that don't touch, kept in chunks for quick edits. */
export class Ranges {
  /** Each chunk is start, end, start, end…, and none is empty. */
  private readonly chunks: number[][] = [];
  size = 0;

  get isSingle(): boolean {
    return this.chunks.length === 1 && this.chunks[0]?.length === 2;
  }

  next(from: number): number {
    const at = this.chunkAfter(from);
    if (at === this.chunks.length) return -1;
    const chunk = this.chunks[at] as number[];
    return Math.max(from, chunk[rangeAfter(chunk, from)] as number);
  }

  forEachWithin(from: number, to: number, visit: (start: number, end: number) => void): void {
    for (let at = this.chunkAfter(from); at < this.chunks.length; at++) {
      const chunk = this.chunks[at] as number[];
      for (let index = rangeAfter(chunk, from); index < chunk.length; index += 2) {
        const start = Math.max(chunk[index] as number, from);
        if (start >= to) return;
        visit(start, Math.min(chunk[index + 1] as number, to));
      }
    }
  }

  add(start: number, end: number): void {
    if (start >= end) return;
    if (this.size === 0) {
      this.chunks.push([start, end]);
      this.size = end - start;
      return;
    }
    const last = this.chunks[this.chunks.length - 1] as number[];
    if (last[last.length - 1] === start) {
      last[last.length - 1] = end;
      this.size += end - start;
      return;
    }
    this.insert(start, end);
  }

  remove(start: number, end: number): void {
    let at = this.chunkAfter(start);
    while (start < end && at < this.chunks.length) {
      const chunk = this.chunks[at] as number[];
      const goesOn = (chunk[chunk.length - 1] as number) < end;
      this.removeFrom(chunk, start, end);
      if (chunk.length === 0) this.chunks.splice(at, 1);
      else this.splitIfFull(at++);
      if (!goesOn) return;
    }
  }

  /** The index of the first chunk that ends after `value`. */
  private chunkAfter(value: number): number {
    let low = 0;
    let high = this.chunks.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      const chunk = this.chunks[middle] as number[];
      if ((chunk[chunk.length - 1] as number) > value) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** Removes every range that the new one touches, then inserts their union. */
  private insert(start: number, end: number): void {
    const from = Math.min(start, this.boundOfRangeAt(start - 1, 0) ?? start);
    const to = Math.max(end, this.boundOfRangeAt(end, 1) ?? end);
    this.remove(from, to);
    this.size += to - from;
    if (this.chunks.length === 0) {
      this.chunks.push([from, to]);
      return;
    }
    const at = Math.min(this.chunkAfter(from), this.chunks.length - 1);
    const chunk = this.chunks[at] as number[];
    chunk.splice(rangeAfter(chunk, from), 0, from, to);
    this.splitIfFull(at);
  }

  /** The start (0) or end (1) of the range that holds `value`. */
  private boundOfRangeAt(value: number, bound: 0 | 1): number | undefined {
    const chunk = this.chunks[this.chunkAfter(value)];
    if (chunk === undefined) return undefined;
    const index = rangeAfter(chunk, value);
    return (chunk[index] as number) <= value ? chunk[index + bound] : undefined;
  }

  private removeFrom(chunk: number[], start: number, end: number): void {
    let index = rangeAfter(chunk, start);
    if ((chunk[index] as number) < start) {
      const oldEnd = chunk[index + 1] as number;
      chunk[index + 1] = start;
      index += 2;
      this.size -= Math.min(oldEnd, end) - start;
      if (oldEnd > end) chunk.splice(index, 0, end, oldEnd);
    }
    let stop = index;
    for (; stop < chunk.length && (chunk[stop + 1] as number) <= end; stop += 2) {
      this.size -= (chunk[stop + 1] as number) - (chunk[stop] as number);
    }
    if (stop < chunk.length && (chunk[stop] as number) < end) {
      this.size -= end - (chunk[stop] as number);
      chunk[stop] = end;
    }
    if (stop > index) chunk.splice(index, stop - index);
  }

  private splitIfFull(at: number): void {
    const chunk = this.chunks[at] as number[];
    if (chunk.length > CHUNK_LENGTH) this.chunks.splice(at + 1, 0, chunk.splice(CHUNK_LENGTH / 2));
  }
}
