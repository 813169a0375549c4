/** What an exchange type must implement, and the two simplest types. */
import type { Clock } from '../../../runtime/index.ts';
import type { Table } from '../../codec/amqp091/index.ts';
import type { Message } from '../../model/index.ts';
import { readHeaders } from '../fields.ts';

export interface ExchangeType {
  /** Each exchange of the type gets a router of its own, on every broker. */
  createRouter<Bound extends Rule>(): Router<Bound>;
  /** Throws, or rejects with, a `BrokerError` for arguments that a binding can't have. */
  checkBinding?(table: Table): void | Promise<void>;
}

/** What a router may read of a binding. A router tells its bindings apart by identity. */
export interface Rule {
  readonly routingKey: string;
  /** An encoded field table, which `argumentsOf(binding)` decodes. */
  readonly arguments: Buffer;
}

/** The bindings of one exchange, indexed as its type needs. */
export interface Router<Bound extends Rule> {
  /** Whether the routing key matters. If so, a message with CC or BCC headers is routed once for each of its keys. */
  readonly readsKey: boolean;
  add(binding: Bound): void;
  /** Gets the same object that was added. */
  remove(binding: Bound): void;
  /** Calls `routing.matched` once for each matching binding. */
  route(routingKey: string, routing: Routing<Bound>): void;
}

/** The message that a router is routing, and the place where it reports its results. One object serves many messages. */
export abstract class Routing<Bound> {
  /** A router that can't tell yet sets this. There is then no result, and the message is routed again afterwards. */
  waiting: Promise<void> | undefined = undefined;
  /** A router sets this if its bindings ask about the body, and the body doesn't parse. */
  isUnparsable = false;
  protected current: Message | undefined = undefined;
  private decoded: Table | undefined = undefined;
  private readonly endings: ((isRouted: boolean) => void)[] = [];

  constructor(readonly clock: Clock) {}

  get message(): Message {
    return this.current as Message;
  }

  /** The headers are decoded on the first call, so only a router that needs them pays for it. */
  headers(): Table {
    return (this.decoded ??= readHeaders(this.message));
  }

  abstract matched(binding: Bound): void;
  /** Reports that the router can't tell whether this binding matches, and never will. */
  abstract undecided(binding: Bound, cause: string): void;

  /** Calls back once the message has passed all its exchanges. `isRouted` is false if it is to be routed again. */
  onEnd(callback: (isRouted: boolean) => void): void {
    this.endings.push(callback);
  }

  protected end(): void {
    if (this.endings.length > 0)
      for (const callback of this.endings.splice(0)) callback(this.waiting === undefined);
    this.current = this.decoded = undefined;
  }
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
