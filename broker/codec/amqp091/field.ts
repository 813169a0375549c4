/** A value in a 0-9-1 field table. It carries RabbitMQ's letter for its wire type, so that it encodes as it came. */
export type Field =
  | { readonly type: 't'; readonly value: boolean }
  /** Signed and unsigned integers of 8 (b, B), 16 (s, u) and 32 (I, i) bits, then float and double. */
  | { readonly type: 'b' | 'B' | 's' | 'u' | 'I' | 'i' | 'f' | 'd'; readonly value: number }
  /** A signed 64-bit integer, and a timestamp in seconds. */
  | { readonly type: 'l' | 'T'; readonly value: bigint }
  | { readonly type: 'D'; readonly value: { readonly scale: number; readonly digits: number } }
  /** A long string, which need not be UTF-8, and a byte array. */
  | { readonly type: 'S' | 'x'; readonly value: Buffer }
  | { readonly type: 'A'; readonly value: readonly Field[] }
  | { readonly type: 'F'; readonly value: Table }
  | { readonly type: 'V'; readonly value: null };

export type Table = ReadonlyMap<string, Field>;
