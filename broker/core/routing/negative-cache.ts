import type { Clock } from '../../../runtime/index.ts';
import type { Catalog } from '../../federation/index.ts';
import type { Lookups } from '../lookups.ts';
import { isServerMade, resourceKey, type ResourceKind } from '../names.ts';

const REMEMBER_MS = 1000;
const MAX_REMEMBERED = 4096;
/** With this many recent misses, a publisher is streaming messages to ever new names, and the asking stops. */
const STREAM_OF_MISSES = 32;
/** This must be less than `MAX_REMEMBERED`, or a message with many unknown keys would be asked about for ever. */
const NAMES_PER_MESSAGE = 64;

/**
 * Before a publish gives up on an unknown queue or exchange, the other brokers are asked about it. This remembers the
 * names that they didn't know either, so that each message needn't ask again. That hides no later declare at a near
 * broker, which is answered only once this broker has it. The exception is an exclusive queue with a server-made name,
 * so such a name is always asked about once.
 */
export class NegativeCache {
  /** The time at which each name is forgotten, soonest first. */
  private readonly until = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    private readonly catalog: Catalog,
    private readonly lookups: Lookups,
  ) {}

  /** Undefined if the names are known not to exist. Otherwise, look them up again when this resolves. */
  ask(kind: ResourceKind, vhost: string, names: readonly string[]): Promise<void> | undefined {
    this.forgetOld();
    const streaming = this.until.size >= STREAM_OF_MISSES;
    const asked = names
      .filter((name) => !streaming || isServerMade(name))
      .slice(0, NAMES_PER_MESSAGE)
      .map((name) => ({ kind, vhost, name }))
      .filter((each) => !this.until.has(resourceKey(each)));
    if (asked.length === 0) return undefined;
    const known = kind === 'queue' ? this.catalog.queues : this.catalog.exchanges;
    const isFound = (): boolean => asked.every(({ name }) => known.get(vhost, name) !== undefined);
    return this.lookups
      .ask(asked, isFound, kind === 'queue' ? 'hurried' : 'patient')
      .then(() => this.remember(asked.map(resourceKey)));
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
