import type { Clock } from '../../../runtime/index.ts';
import type { Catalog } from '../../federation/index.ts';
import { isServerMade, type ResourceKind } from '../names.ts';

const REMEMBER_MS = 1000;
const MAX_REMEMBERED = 4096;
/** With this many fresh misses, a publisher is streaming unroutable messages under ever new names. */
const STREAM_OF_MISSES = 32;
/** Fewer than are remembered, or a message with many unknown keys would be asked about for ever. */
const NAMES_PER_MESSAGE = 64;

/**
 * The names that the other brokers were just asked about in vain. Remembering them hides no later declare: that
 * is answered only once this broker has it. The exception is an exclusive queue with a server-made name, so
 * each such name is asked about once; nobody can have missed it before it was made.
 */
export class NegativeCache {
  /** When each is forgotten, soonest first. */
  private readonly until = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    private readonly catalog: Catalog,
  ) {}

  /** Undefined if the names are known not to exist. Otherwise, look them up again when this resolves. */
  ask(kind: ResourceKind, vhost: string, names: readonly string[]): Promise<void> | undefined {
    this.forgetOld();
    const streaming = this.until.size >= STREAM_OF_MISSES;
    const keys = names
      .filter((name) => !streaming || isServerMade(name))
      .slice(0, NAMES_PER_MESSAGE)
      .map((name) => `${kind}\n${vhost}\n${name}`)
      .filter((key) => !this.until.has(key));
    return keys.length === 0 ? undefined : this.catalog.flush().then(() => this.remember(keys));
  }

  private remember(keys: readonly string[]): void {
    for (const key of keys) {
      this.until.delete(key);
      this.until.set(key, this.clock.now() + REMEMBER_MS);
    }
  }

  private forgetOld(): void {
    const now = this.clock.now();
    for (const [key, until] of this.until) {
      if (until > now && this.until.size <= MAX_REMEMBERED) return;
      this.until.delete(key);
    }
  }
}
