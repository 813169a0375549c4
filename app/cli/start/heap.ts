/** How far V8 may let a broker's heap grow. */

const MIB = 1024 * 1024;
/** For each half of the young generation. By itself V8 goes on to 16 MiB in Node 20, and to 64 MiB in Node 24. */
const SEMI_SPACE_BYTES = { thrifty: 4 * MIB, quick: 16 * MIB };
/** How far the old generation, with the socket buffers that it pins, may grow past what is live. 0 is V8's 300%. */
const GROWING_PERCENT = { thrifty: 40, quick: 0, bulky: 400 };
/** A heap this large has many queues or clients in it, and must not be let grow to several times that. */
const LARGE_HEAP_BYTES = 128 * MIB;
/** More than is in flight while consumers keep up, with small bodies and with large ones. */
const BACKLOG_BYTES = { small: 24 * MIB, bulky: 64 * MIB };
/** Under a lower limit on its memory, a broker has none to spare for speed. */
const ROOMY_MEMORY_BYTES = 512 * MIB;
/** Traffic without a backlog must last for this many collections, a fraction of a second at full speed. */
const STEADY_COLLECTIONS = 48;

export interface HeapState {
  readonly semiSpaceBytes: number;
  /** In use in the old generation. */
  readonly oldBytes: number;
  /** The size of the messages that the broker holds. */
  readonly heldBytes: number;
  /** Buffers are what fills memory just now. */
  readonly areBuffersBusy: boolean;
}

/**
 * A roomy heap makes messages that pass straight through a third cheaper, and costs 50 MB. So it is given to steady
 * traffic, and not to a backlog, whose pace the disk sets. V8 shrinks the heap again in quiet times.
 */
export class HeapPolicy {
  private steady = 0;

  constructor(private readonly maxMemoryBytes = Number.POSITIVE_INFINITY) {}

  /** To be asked once after each collection. Returns V8's flags. */
  flagsAfter({ semiSpaceBytes, oldBytes, heldBytes, areBuffersBusy }: HeapState): string {
    const isUnsteady = semiSpaceBytes < SEMI_SPACE_BYTES.thrifty / 2 || heldBytes > BACKLOG_BYTES.small;
    this.steady = isUnsteady ? 0 : this.steady + 1;
    const isRoomy = this.maxMemoryBytes >= ROOMY_MEMORY_BYTES;
    const isBulky = isRoomy && areBuffersBusy && heldBytes <= BACKLOG_BYTES.bulky;
    const mode = isRoomy && this.steady > STEADY_COLLECTIONS ? 'quick' : 'thrifty';
    // The young generation's greatest size is fixed at the start, but its rate of growth isn't.
    const factor = semiSpaceBytes < SEMI_SPACE_BYTES[mode] * 0.75 ? 2 : 1;
    const percent = GROWING_PERCENT[oldBytes > LARGE_HEAP_BYTES ? 'thrifty' : isBulky ? 'bulky' : mode];
    return `--semi-space-growth-factor=${factor} --heap-growing-percent=${percent}`;
  }
}
