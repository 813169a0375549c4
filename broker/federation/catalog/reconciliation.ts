/**
 * Set reconciliation over a tree of sums. Two neighbours find the entries in which their catalogs differ, at a cost that
 * follows the difference and not their size. Each key has a position, and each node of the tree is a range of
 * positions. The two take turns: each compares the other's sums with its own, and answers with finer ones.
 */
import { DecodeError, schema } from '../../../runtime/index.ts';
import type { Slot } from './entries.ts';

const { bytes, uint } = schema;

/** The children of node `n` are numbered from `n * FAN_OUT`. */
const ROOT = 1;
const FAN_OUT = 8;
const LEVEL_BITS = 3;
/** The first node of the lowest level, where a position's 32 bits are used up. */
const FIRST_LEAF = FAN_OUT ** 10;

/** `words` are numbers of 32 bits. */
export const rangeCodec = schema.union({
  /** The sums of the node's children. 0 stands for an empty one. */
  sums: { node: uint, words: bytes },
  /** The hashes of all the sender's entries in the node. */
  hashes: { node: uint, words: bytes },
  /** The hashes of the receiver's entries that the sender lacks. */
  wanted: { node: uint, words: bytes },
});
export type Range = schema.ValueOf<typeof rangeCodec>;

const wordOf = ({ hash }: Slot): number => hash >>> 0;
const sumOf = (slots: readonly Slot[]): number => slots.reduce((sum, slot) => (sum + wordOf(slot)) >>> 0, 0);

function rangeOf(type: Range['type'], node: number, numbers: readonly number[]): Range {
  const words = Buffer.alloc(4 * numbers.length);
  numbers.forEach((word, index) => void words.writeUInt32LE(word, 4 * index));
  return { type, node, words };
}

function wordsOf({ type, node, words }: Range): number[] {
  const isInTree = node >= ROOT && (31 - Math.clz32(node)) % LEVEL_BITS === 0 && node < 2 * FIRST_LEAF;
  const fits = type === 'sums' ? words.length === 4 * FAN_OUT && node < FIRST_LEAF : words.length % 4 === 0;
  if (!isInTree || !fits) throw new DecodeError(`the catalog's range ${node} is malformed`);
  return Array.from({ length: words.length / 4 }, (_, index) => words.readUInt32LE(4 * index));
}

/** One side of one comparison. It works on a snapshot, since later changes are gossiped anyway. */
export class Reconciliation {
  /** Whether `differs` has been given all that the other side lacks. */
  isOver = false;
  private readonly nodes = new Map<number, readonly Slot[]>();
  /** The answers not sent yet. The deepest go first, so that a comparison which is cut short has found something. */
  private readonly pending: Range[] = [];
  private hasSaidAll = false;

  constructor(
    slots: readonly Slot[],
    private readonly differs: (slots: readonly Slot[]) => void,
  ) {
    this.nodes.set(ROOT, slots);
  }

  /** The first turn, which one of the two takes. */
  open(): Range[] {
    return [this.describe(ROOT)];
  }

  /** Returns the next turn, of `most` ranges at most. It ends when each side has had an empty one. */
  answer(ranges: readonly Range[], most: number): Range[] | undefined {
    for (const range of ranges) this.compare(range);
    const turn = this.pending.splice(-most);
    this.isOver = ranges.length === 0 && turn.length === 0;
    if (this.isOver && this.hasSaidAll) return undefined;
    this.hasSaidAll = turn.length === 0;
    return turn;
  }

  private compare(range: Range): void {
    const { type, node } = range;
    const words = wordsOf(range);
    if (type === 'sums') return words.forEach((sum, index) => this.compareSum(node * FAN_OUT + index, sum));
    const mine = this.slotsIn(node);
    const listed = new Set(words);
    this.differs(mine.filter((slot) => listed.has(wordOf(slot)) === (type === 'wanted')));
    if (type === 'wanted') return;
    for (const slot of mine) listed.delete(wordOf(slot));
    if (listed.size > 0) this.pending.push(rangeOf('wanted', node, [...listed]));
  }

  private compareSum(node: number, sum: number): void {
    const mine = this.slotsIn(node);
    if (sum === 0) this.differs(mine);
    else if (sum !== sumOf(mine)) this.pending.push(this.describe(node));
  }

  private describe(node: number): Range {
    const mine = this.slotsIn(node);
    if (mine.length <= FAN_OUT || node >= FIRST_LEAF) return rangeOf('hashes', node, mine.map(wordOf));
    const sums = Array.from({ length: FAN_OUT }, (_, index) => sumOf(this.slotsIn(node * FAN_OUT + index)));
    return rangeOf('sums', node, sums);
  }

  /** Splits the node's parent when it is first needed, so only ranges that differ cost any work. */
  private slotsIn(node: number): readonly Slot[] {
    const known = this.nodes.get(node);
    if (known !== undefined) return known;
    const parent = Math.floor(node / FAN_OUT);
    const shift = Math.clz32(node) + 1;
    const children = Array.from({ length: FAN_OUT }, (): Slot[] => []);
    for (const slot of this.slotsIn(parent)) children[(slot.position >>> shift) % FAN_OUT]?.push(slot);
    children.forEach((slots, index) => void this.nodes.set(parent * FAN_OUT + index, slots));
    return children[node % FAN_OUT] as Slot[];
  }
}
