import type { Clock } from '../../runtime/index.ts';
import type { Message } from '../../broker/model/index.ts';
import type { Table } from '../../broker/codec/amqp091/index.ts';
import { BrokerError } from '../../broker/core/api.ts';
import { readHeaders } from '../../broker/core/fields.ts';
import { blindKeysOf, withoutBlindKeys } from '../../broker/core/routing/blind-copies.ts';
import { carbonCopies } from '../../broker/core/routing/carbon-copies.ts';
import { ContentReader } from '../content-topics/content-reader.ts';
import { EXCHANGE_KINDS } from '../../broker/core/routing/kinds.ts';
import type { Router, Routing, Rule } from '../../broker/core/routing/router.ts';

/** A stored message as it was routed: with the keys of its CC and BCC headers. */
export function asPublished(stored: Message): { readonly message: Message; readonly moreKeys: string[] } {
  const message = withoutBlindKeys(stored);
  return { message, moreKeys: [...(carbonCopies(message)?.keys ?? []), ...blindKeysOf(stored)] };
}

/** Picks the messages that a new binding matches, less those that its destination has had through other bindings. */
export class Sieve implements Routing<Rule> {
  readonly content: ContentReader;
  /** Why it couldn't tell of some message whether the new binding matches it. */
  doubt: string | undefined;
  private readonly router: Router<Rule> | undefined;
  private readonly found = new Set<Rule>();
  private message: Message | undefined;
  private waiting: Promise<void> | undefined;

  constructor(
    clock: Clock,
    kind: string,
    private readonly wanted: Rule,
    covered: readonly Rule[],
  ) {
    const Kind = EXCHANGE_KINDS.get(kind)?.Router;
    this.content = new ContentReader(clock, () => this.message as Message);
    this.router = Kind && new Kind<Rule>();
    for (const rule of [wanted, ...covered]) this.router?.add(rule);
  }

  /** A promise means: ask again when it resolves. */
  takes(stored: Message): boolean | Promise<void> {
    this.found.clear();
    this.waiting = undefined;
    try {
      const { message, moreKeys } = asPublished(stored);
      this.message = message;
      for (const key of [message.routingKey, ...(this.router?.readsKey ? moreKeys : [])])
        this.router?.route(key, this);
    } catch (error) {
      // Its headers can't be read. A live one would have been refused.
      if (error instanceof BrokerError) return false;
      throw error;
    } finally {
      this.content.end(false);
    }
    return this.waiting ?? (this.found.size === 1 && this.found.has(this.wanted));
  }

  headers(): Table {
    return readHeaders(this.message as Message);
  }

  matched(rule: Rule): void {
    this.found.add(rule);
  }

  wait(until: Promise<void>): void {
    this.waiting = until;
  }

  unparsable(): void {}

  undecided(rule: Rule, cause: string): void {
    if (rule === this.wanted) this.doubt = cause;
  }
}
