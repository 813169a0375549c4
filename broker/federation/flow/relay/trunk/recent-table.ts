import { Deque } from '../../../../../runtime/index.ts';

/** A reference to anything shorter would save nothing. */
export const SHORTEST_RECENT_BYTES = 8;
/** The memory that an entry takes beyond its bytes. */
const ENTRY_BYTES = 256;

/**
 * The envelopes and bodies that have lately crossed a trunk in one direction, numbered in order. Both ends have such a
 * table, and add to it and resize it at the same points of the stream, so they agree on what it holds.
 */
export class RecentTable<Entry extends { readonly length: number }> {
  limitBytes = 0;
  private readonly entries = new Deque<Entry>();
  private firstNumber = 0;
  private bytes = 0;

  constructor(private readonly evicted: (entry: Entry) => void = () => {}) {}

  get nextNumber(): number {
    return this.firstNumber + this.entries.length;
  }

  get(number: number): Entry | undefined {
    return this.entries.at(number - this.firstNumber);
  }

  add(entry: Entry): void {
    this.entries.push(entry);
    this.bytes += entry.length + ENTRY_BYTES;
    this.resize(this.limitBytes);
  }

  resize(limitBytes: number): void {
    this.limitBytes = limitBytes;
    while (this.bytes > limitBytes) {
      const oldest = this.entries.shift() as Entry;
      this.firstNumber++;
      this.bytes -= oldest.length + ENTRY_BYTES;
      this.evicted(oldest);
    }
  }
}
