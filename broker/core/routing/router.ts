import type { Table } from '../../codec/amqp091/index.ts';
import type { ContentReader } from '../../../features/content-topics/content-reader.ts';

/** What a router reads of a binding. A router tells its bindings apart by identity. */
export interface Rule {
  readonly routingKey: string;
  readonly arguments: Buffer;
}

/** One message on its way through a router. */
export interface Routing<Bound> {
  /** Decodes them, so only a router that needs them asks. */
  headers(): Table;
  readonly content: ContentReader;
  matched(binding: Bound): void;
  /** The router can't tell yet. The message is routed again when this resolves. */
  wait(until: Promise<void>): void;
  /** The router's bindings ask about the body, and it doesn't parse. */
  unparsable(): void;
  /** The router can't tell whether this binding matches, and never will. */
  undecided(binding: Bound, cause: string): void;
}

/** The bindings of one exchange, indexed as its kind needs. */
export interface Router<Bound extends Rule> {
  /** If not, one pass serves all of a message's routing keys. */
  readonly readsKey: boolean;
  add(binding: Bound): void;
  /** Takes an object that was added. */
  remove(binding: Bound): void;
  /** Reports each matching binding once. */
  route(routingKey: string, routing: Routing<Bound>): void;
}

export class FanoutRouter<Bound extends Rule> implements Router<Bound> {
  readonly readsKey = false;
  private readonly bindings = new Set<Bound>();

  add(binding: Bound): void {
    this.bindings.add(binding);
  }

  remove(binding: Bound): void {
    this.bindings.delete(binding);
  }

  route(_routingKey: string, routing: Routing<Bound>): void {
    for (const binding of this.bindings) routing.matched(binding);
  }
}

export class DirectRouter<Bound extends Rule> implements Router<Bound> {
  readonly readsKey = true;
  private readonly byKey = new Map<string, Set<Bound>>();

  add(binding: Bound): void {
    const bindings = this.byKey.get(binding.routingKey) ?? new Set();
    this.byKey.set(binding.routingKey, bindings.add(binding));
  }

  remove(binding: Bound): void {
    const bindings = this.byKey.get(binding.routingKey);
    bindings?.delete(binding);
    if (bindings?.size === 0) this.byKey.delete(binding.routingKey);
  }

  route(routingKey: string, routing: Routing<Bound>): void {
    const bindings = this.byKey.get(routingKey);
    if (bindings !== undefined) for (const binding of bindings) routing.matched(binding);
  }
}
