import {
  BrokerError,
  blindKeysOf,
  carbonCopies,
  type ExchangeType,
  type Router,
  Routing,
  type Rule,
  withoutBlindKeys,
} from '../../../broker/core/index.ts';
import type { Message } from '../../../broker/model/index.ts';
import type { Clock } from '../../../runtime/index.ts';

/** A stored message as it was routed: with the keys of its CC and BCC headers. */
export function asPublished(stored: Message): { readonly message: Message; readonly moreKeys: string[] } {
  const message = withoutBlindKeys(stored);
  return { message, moreKeys: [...(carbonCopies(message)?.keys ?? []), ...blindKeysOf(stored)] };
}

/** Picks the messages that a new binding matches, less those that its destination has had through other bindings. */
export class ReplayFilter extends Routing<Rule> {
  /** Set to the reason if the router couldn't tell whether the new binding matches some message. */
  doubt: string | undefined;
  private readonly router: Router<Rule> | undefined;
  private readonly found = new Set<Rule>();

  constructor(
    clock: Clock,
    type: ExchangeType | undefined,
    private readonly wanted: Rule,
    covered: readonly Rule[],
  ) {
    super(clock);
    this.router = type?.createRouter();
    for (const rule of [wanted, ...covered]) this.router?.add(rule);
  }

  /** Whether to replay a message. If this returns a promise, ask again when it resolves. */
  takes(stored: Message): boolean | Promise<void> {
    this.found.clear();
    this.waiting = undefined;
    try {
      const { message, moreKeys } = asPublished(stored);
      this.current = message;
      for (const key of [message.routingKey, ...(this.router?.readsKey ? moreKeys : [])])
        this.router?.route(key, this);
    } catch (error) {
      // The message's headers can't be read. A live message like it would have been refused.
      if (error instanceof BrokerError) return false;
      throw error;
    } finally {
      this.end();
    }
    return this.waiting ?? (this.found.size === 1 && this.found.has(this.wanted));
  }

  matched(rule: Rule): void {
    this.found.add(rule);
  }

  undecided(rule: Rule, cause: string): void {
    if (rule === this.wanted) this.doubt = cause;
  }
}
