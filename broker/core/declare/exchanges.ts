import type { Rights } from '../access/index.ts';
import type { ExchangeDeclaration } from '../api.ts';
import { BrokerError, invalid } from '../errors.ts';
import { checkSameArguments, checkSameProperty } from '../equivalence.ts';
import { argumentsOf, encodeArguments } from '../fields.ts';
import type { Patience } from '../lookups.ts';
import {
  checkLength,
  checkNotDefault,
  checkNotReserved,
  describe,
  isEventsExchange,
  notFound,
  RESERVED_PREFIX,
  type Resource,
  withoutLineBreaks,
} from '../names.ts';
import { ALTERNATE_EXCHANGE } from '../policies/index.ts';
import type { ExchangeNode } from '../routing/index.ts';
import { checkLimit, type DeclareParts } from './parts.ts';

/** One client's declares and deletes of exchanges. A name that is unknown here is first looked for at other brokers. */
export class Exchanges {
  constructor(
    private readonly parts: DeclareParts,
    private readonly rights: Rights,
  ) {}

  async declare(declaration: ExchangeDeclaration): Promise<void> {
    if (!this.parts.exchangeTypes.has(declaration.kind))
      throw invalid(`unknown exchange type '${declaration.kind}'`);
    const exchange = this.rights.resource('exchange', withoutLineBreaks(declaration.name));
    checkNotDefault(exchange);
    await this.parts.autoDelete.swept;
    this.rights.check('configure', exchange);
    await (this.find(exchange) ? this.parts.commits.latest : this.create(exchange, declaration));
    // Even a new exchange is compared, since a simultaneous declare on another broker may have won.
    const current = this.find(exchange)?.definition;
    if (current === undefined) return;
    checkSameProperty(exchange, 'type', declaration.kind, current.kind);
    checkSameProperty(exchange, 'durable', declaration.durable, current.durable);
    checkSameProperty(exchange, 'auto_delete', declaration.autoDelete, current.autoDelete);
    checkSameProperty(exchange, 'internal', declaration.internal, current.internal);
    const claimed = this.parts.claims.flatMap((each) => each.exchangeArguments?.names ?? []);
    const names = [ALTERNATE_EXCHANGE, ...claimed];
    checkSameArguments(exchange, names, declaration.arguments, argumentsOf(current));
  }

  async check(name: string): Promise<void> {
    const exchange = this.rights.resource('exchange', withoutLineBreaks(name));
    checkNotDefault(exchange);
    this.rights.checkAny(exchange);
    await this.parts.autoDelete.swept;
    if (!this.find(exchange)) await this.lookFor(exchange, 'patient');
    if (!this.find(exchange)) throw notFound(exchange);
  }

  async delete(name: string, ifUnused: boolean): Promise<void> {
    const { tables, autoDelete } = this.parts;
    const exchange = this.rights.resource('exchange', withoutLineBreaks(name));
    checkNotDefault(exchange);
    if (exchange.name.startsWith(RESERVED_PREFIX) || isEventsExchange(exchange.vhost, exchange.name))
      throw new BrokerError('ACCESS_REFUSED', `deletion of system ${describe(exchange)} not allowed`);
    this.rights.check('configure', exchange);
    if (!this.find(exchange)) await this.lookFor(exchange, 'hurried');
    const node = this.find(exchange);
    if (node?.record === undefined) return;
    if (ifUnused && node.outgoing.size > 0) throw invalid(`${describe(exchange)} in use`);
    const sources = tables.sourcesOf(exchange);
    this.parts.catalog.deleteExchange(node.record);
    autoDelete.deleteUnbound(sources);
    await this.parts.commits.commit();
  }

  find({ vhost, name }: Resource): ExchangeNode | undefined {
    const node = this.parts.tables.graph(vhost).exchanges.get(name);
    return node?.definition && node;
  }

  private lookFor(exchange: Resource, patience: Patience): Promise<void> {
    return this.parts.lookups.ask([exchange], () => this.find(exchange) !== undefined, patience);
  }

  private create(exchange: Resource, declaration: ExchangeDeclaration): Promise<void> {
    checkNotReserved(exchange);
    checkLength('an exchange name', exchange.name);
    this.rights.checkForwardingArgument(exchange, declaration.arguments, ALTERNATE_EXCHANGE);
    for (const each of this.parts.claims) each.exchangeArguments?.check(declaration.arguments, exchange);
    checkLimit(this.parts, 'exchange');
    const { kind, durable, autoDelete, internal } = declaration;
    const { vhost, name } = exchange;
    const table = encodeArguments(declaration.arguments);
    const definition = { vhost, name, kind, durable, autoDelete, internal, arguments: table };
    const record = this.parts.catalog.declareExchange(definition);
    for (const each of this.parts.hooks) each.exchangeDeclared?.(record);
    return this.parts.commits.commit();
  }
}
