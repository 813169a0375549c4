/** The public types of `oigy/spaces`. Their comments are what a user of the library sees in an editor. */

export type Json = null | boolean | number | string | readonly Json[] | { readonly [key: string]: Json };
export type Tuple = readonly Json[];

/**
 * A tuple in which any field may be a formal: `{ $type: 'string' }` (or `integer`, `number`, `boolean`, `array`,
 * `object`, `any`), `{ $xpath, $namespaces }` for a string of XML, or `{ $value }` for exactly that value.
 */
export type Template = Tuple;

interface FormalTypes {
  string: string;
  integer: number;
  number: number;
  boolean: boolean;
  array: Json[];
  object: { [key: string]: Json };
  any: Json;
}

/** The type of what a template matches: `['job', { $type: 'integer' }]` gives `['job', number]`. */
export type Matched<Pattern> = Json extends Pattern
  ? Json
  : Pattern extends { readonly $type: infer Name }
    ? Name extends keyof FormalTypes
      ? FormalTypes[Name]
      : Json
    : Pattern extends { readonly $xpath: string }
      ? string
      : Pattern extends { readonly $value: infer Value }
        ? Value
        : Pattern extends object
          ? { -readonly [Key in keyof Pattern]: Matched<Pattern[Key]> }
          : Pattern;

export interface SpaceOptions {
  /** A broker's HTTP API, such as `http://user:password@10.0.0.2:15672`, or several to move on to when one fails. */
  readonly url?: string | readonly string[] | undefined;
  /** By default `/`. */
  readonly vhost?: string | undefined;
  /** For `https`: the authority that signed the brokers' certificates, in PEM. */
  readonly ca?: string | undefined;
  /** How long a request is tried again after a failure. By default 30,000. */
  readonly retryMs?: number | undefined;
}

export interface WaitOptions {
  /** How long to wait for a match: by default not at all, and with `Infinity` for ever. */
  readonly waitMs?: number | undefined;
  /** Ends the call, which then rejects with the signal's reason. A take first puts back what it has taken. */
  readonly signal?: AbortSignal | undefined;
}

export interface WriteOptions {
  /** The tuple expires after this long. */
  readonly ttlMs?: number | undefined;
}

/** What can be done to a space, by itself or within a transaction. */
export interface Tuples {
  /** Creates the space if need be. Outside a transaction, it resolves once the tuple is stored. */
  write(tuple: Tuple, options?: WriteOptions): Promise<void>;
  /** All of them or none. */
  writeAll(tuples: readonly Tuple[], options?: WriteOptions): Promise<void>;
  read<const T extends Template>(template: T, options?: WaitOptions): Promise<Matched<T> | null>;
  take<const T extends Template>(template: T, options?: WaitOptions): Promise<Matched<T> | null>;
  /** Rejects if the matches that were asked for don't fit into one answer. */
  scan<const T extends Template>(
    template?: T,
    options?: WaitOptions & { readonly limit?: number | undefined },
  ): Promise<Matched<T>[]>;
  count(template?: Template, options?: WaitOptions): Promise<number>;
  /** Replaces one match in a single step, and resolves with it. Without a match it writes nothing. */
  update<const T extends Template>(
    template: T,
    tuple: Tuple,
    options?: WaitOptions & WriteOptions,
  ): Promise<Matched<T> | null>;
  /** Removes every match, and resolves with their number. */
  delete(template: Template): Promise<number>;
}

/** `missed`: events may have been lost here, since the watcher fell behind or the space's home changed. */
export type SpaceEvent<Seen = Tuple> =
  { readonly type: 'write' | 'delete'; readonly tuple: Seen } | { readonly type: 'missed' };

export interface Space extends Tuples {
  /** Gives the events from the moment that it resolves, until the loop is left or the signal is aborted. */
  watch<const T extends Template>(
    template?: T,
    options?: { readonly on?: 'write' | 'delete' | undefined; readonly signal?: AbortSignal | undefined },
  ): Promise<AsyncIterable<SpaceEvent<Matched<T>>>>;
  /**
   * Commits when `work` resolves, and aborts when it rejects. If this program dies, its takes are undone once the
   * lease has run out: by default within 10,000 ms. The lease is renewed while `work` runs.
   */
  transaction<Result>(
    work: (transaction: Tuples) => Promise<Result>,
    options?: { readonly leaseMs?: number | undefined },
  ): Promise<Result>;
  /** Closes its connections. Calls that are under way reject. */
  close(): void;
}

/** After `unavailable`, a change may or may not have been made. After any other code, it wasn't. */
export class SpaceError extends Error {
  override readonly name = 'SpaceError';

  constructor(
    readonly code:
      | 'bad_request'
      | 'not_authorized'
      | 'forbidden'
      | 'not_found'
      | 'conflict'
      | 'full'
      | 'unavailable',
    message: string,
  ) {
    super(message);
  }
}
