/** Decides how far V8 may let a broker's heap grow, trading memory for speed. engine.ts applies the result. */

const MIB = 1024 * 1024;
/** For each half of the young generation. By itself V8 goes on to 16 MiB in Node 20, and to 64 MiB in Node 24. */
const SEMI_SPACE_BYTES = { thrifty: 4 * MIB, quick: 16 * MIB };
/** How far the old generation, with the socket buffers that it pins, may grow past what is live. 0 is V8's 300%. */
const GROWING_PERCENT = { thrifty: 40, quick: 0, bulky: 400 };
/** A heap this large holds many queues or clients, and must not grow to several times its size. */
const LARGE_HEAP_BYTES = 128 * MIB;
/** Holding more than this means a backlog: consumers that keep up leave less, with small and with large bodies. */
const BACKLOG_BYTES = { small: 24 * MIB, bulky: 64 * MIB };
/** With a lower `max-memory` than this, the heap always stays thrifty. */
const ROOMY_MEMORY_BYTES = 512 * MIB;
/** Traffic without a backlog must last for this many collections, a fraction of a second at full speed. */
const STEADY_COLLECTIONS = 48;

interface HeapState {
  readonly semiSpaceBytes: number;
  /** In use in the old generation. */
  readonly oldBytes: number;
  /** The size of the messages that the broker holds, while a backlog on disk grows or is read. Otherwise 0. */
  readonly backlogBytes: number;
  /** Whether large bodies are passing through, as `BufferWatch` sees it. */
  readonly areBuffersBusy: boolean;
}

/**
 * A large heap makes messages that pass straight through a third cheaper, and costs 50 MB. So steady traffic gets one,
 * but a backlog, whose pace the disk sets, doesn't. V8 shrinks the heap again in quiet times.
 */
export class HeapPolicy {
  private steady = 0;

  constructor(private readonly maxMemoryBytes = Number.POSITIVE_INFINITY) {}

  /** Returns the V8 flags to set. Call it once after each collection, since it counts them. */
  flagsAfter({ semiSpaceBytes, oldBytes, backlogBytes, areBuffersBusy }: HeapState): string {
    const isUnsteady = semiSpaceBytes < SEMI_SPACE_BYTES.thrifty / 2 || backlogBytes > BACKLOG_BYTES.small;
    this.steady = isUnsteady ? 0 : this.steady + 1;
    const isRoomy = this.maxMemoryBytes >= ROOMY_MEMORY_BYTES;
    const isBulky = isRoomy && areBuffersBusy && backlogBytes <= BACKLOG_BYTES.bulky;
    const mode = isRoomy && this.steady > STEADY_COLLECTIONS ? 'quick' : 'thrifty';
    // The young generation's greatest size is fixed at the start, but its rate of growth isn't.
    const factor = semiSpaceBytes < SEMI_SPACE_BYTES[mode] * 0.75 ? 2 : 1;
    const percent = GROWING_PERCENT[oldBytes > LARGE_HEAP_BYTES ? 'thrifty' : isBulky ? 'bulky' : mode];
    return `--semi-space-growth-factor=${factor} --heap-growing-percent=${percent}`;
  }
}
