/**
 * Compresses a trunk's frames. Each is a deflate stream of its own, whose dictionary is the last 32 KiB of the earlier
 * frames of the same vhost. So repeats across messages are found, and yet the size of one vhost's frames reveals
 * nothing about another's. A frame's first byte has the number of its context and the two flags below.
 */
import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';
import { DecodeError, messageOf, Reader } from '../../../../../runtime/index.ts';

const IS_DEFLATED = 0x80;
/** The context starts again with an empty history. */
const IS_FRESH = 0x40;
/** The context of the frames that belong to no vhost. It has no history. */
const NO_CONTEXT = 0x3f;
const MOST_CONTEXTS = 32;
const HISTORY_BYTES = 32 * 1024;
/** No frame is longer than this before compression. */
export const MOST_FRAME_BYTES = 512 * 1024;
/** Indexing the dictionary takes most of a small frame's time, so it gets only this many times its own length. */
const DICTIONARY_FACTOR = 64;

export type Effort = 'none' | 'quick' | 'thorough';

/** The latest bytes of one context. */
class History {
  private buffer = Buffer.alloc(0);
  private length = 0;

  last(bytes: number): Buffer {
    return this.buffer.subarray(Math.max(0, this.length - Math.min(bytes, HISTORY_BYTES)), this.length);
  }

  add(bytes: Buffer): void {
    const added = bytes.subarray(-HISTORY_BYTES);
    if (this.length + added.length > this.buffer.length) {
      const kept = this.last(HISTORY_BYTES - added.length);
      this.buffer = Buffer.allocUnsafeSlow(Math.ceil(1.5 * (kept.length + added.length)));
      this.length = kept.copy(this.buffer);
    }
    this.length += added.copy(this.buffer, this.length);
  }
}

function withDictionary(dictionary: Buffer | undefined): { dictionary?: Buffer } {
  return dictionary?.length ? { dictionary } : {};
}

export class Compressor {
  /** By vhost, the least recently used first. */
  private readonly contexts = new Map<string, { number: number; history: History; usedMs: number }>();

  get isEmpty(): boolean {
    return this.contexts.size === 0;
  }

  pack(records: Buffer, vhost: string | undefined, effort: Effort, nowMs: number): Buffer {
    if (vhost === undefined) return Buffer.concat([Buffer.of(NO_CONTEXT), records]);
    const known = this.contexts.get(vhost);
    const { number, history } = known ?? { number: this.freeNumber(), history: new History() };
    this.contexts.delete(vhost);
    this.contexts.set(vhost, { number, history, usedMs: nowMs });
    const deflated =
      effort === 'none'
        ? records
        : deflateRawSync(records, {
            level: effort === 'quick' ? constants.Z_BEST_SPEED : constants.Z_DEFAULT_COMPRESSION,
            chunkSize: records.length + constants.Z_MIN_CHUNK,
            ...withDictionary(history.last(DICTIONARY_FACTOR * records.length)),
          });
    history.add(records);
    const isDeflated = deflated.length < records.length;
    const first = number | (known === undefined ? IS_FRESH : 0) | (isDeflated ? IS_DEFLATED : 0);
    return Buffer.concat([Buffer.of(first), isDeflated ? deflated : records]);
  }

  /** Frees the contexts that haven't been used since then, and returns their numbers. */
  forgetUnused(sinceMs: number): number[] {
    const unused = [...this.contexts].filter(([, { usedMs }]) => usedMs < sinceMs);
    for (const [vhost] of unused) this.contexts.delete(vhost);
    return unused.map(([, { number }]) => number);
  }

  private freeNumber(): number {
    const [oldest] = this.contexts.keys();
    if (this.contexts.size === MOST_CONTEXTS) this.contexts.delete(oldest as string);
    const taken = new Set(Array.from(this.contexts.values(), ({ number }) => number));
    let number = 0;
    while (taken.has(number)) number++;
    return number;
  }
}

export class Decompressor {
  private readonly histories = new Map<number, History>();

  unpack(frame: Buffer): Buffer {
    const input = new Reader(frame);
    const first = input.byte();
    const payload = input.raw(input.remaining);
    if (first === NO_CONTEXT) return payload;
    const number = first & NO_CONTEXT;
    if (first & IS_FRESH && number < MOST_CONTEXTS) this.histories.set(number, new History());
    const history = this.histories.get(number);
    if (history === undefined) throw new DecodeError(`compression context ${number} is unknown`);
    const records = first & IS_DEFLATED ? inflate(payload, history.last(HISTORY_BYTES)) : payload;
    history.add(records);
    return records;
  }

  forget(context: number): void {
    this.histories.delete(context);
  }
}

function inflate(payload: Buffer, dictionary: Buffer): Buffer {
  try {
    return inflateRawSync(payload, { maxOutputLength: MOST_FRAME_BYTES, ...withDictionary(dictionary) });
  } catch (error) {
    throw new DecodeError(`a trunk's frame can't be inflated: ${messageOf(error)}`);
  }
}
