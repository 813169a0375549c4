import type { ExchangeDefinition } from '../../federation/index.ts';
import type { Rights } from '../access/rights.ts';
import { BrokerError, type ExchangeDeclaration } from '../api.ts';
import type { Context } from '../context.ts';
import { checkSameArguments, checkSameProperty } from '../equivalence.ts';
import { argumentsOf, encodeArguments } from '../fields.ts';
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
import { ALTERNATE_EXCHANGE } from '../policies/keys.ts';
import { checkRetention, RETENTION_ARGUMENTS } from '../../../features/retention/settings.ts';
import { EXCHANGE_KINDS } from '../routing/kinds.ts';
import type { ExchangeNode } from '../routing/tables.ts';

function checkSameExchange(
  exchange: Resource,
  received: ExchangeDeclaration,
  current: ExchangeDefinition,
): void {
  checkSameProperty(exchange, 'type', received.kind, current.kind);
  checkSameProperty(exchange, 'durable', received.durable, current.durable);
  checkSameProperty(exchange, 'auto_delete', received.autoDelete, current.autoDelete);
  checkSameProperty(exchange, 'internal', received.internal, current.internal);
  checkSameArguments(
    exchange,
    [ALTERNATE_EXCHANGE, ...RETENTION_ARGUMENTS],
    received.arguments,
    argumentsOf(current),
  );
}

/** What one client does to exchanges. */
export class Exchanges {
  constructor(
    private readonly context: Context,
    private readonly rights: Rights,
  ) {}

  async declare(declaration: ExchangeDeclaration): Promise<void> {
    if (!EXCHANGE_KINDS.has(declaration.kind))
      throw new BrokerError('PRECONDITION_FAILED', `unknown exchange type '${declaration.kind}'`);
    const exchange = this.rights.resource('exchange', withoutLineBreaks(declaration.name));
    checkNotDefault(exchange);
    await this.context.autoDelete.swept;
    this.rights.check('configure', exchange);
    await (this.find(exchange) ? this.context.committed : this.create(exchange, declaration));
    // Compared also after creating it, since a declare on another broker may have won.
    const current = this.find(exchange)?.definition;
    if (current !== undefined) checkSameExchange(exchange, declaration, current);
  }

  async check(name: string): Promise<void> {
    const exchange = this.rights.resource('exchange', withoutLineBreaks(name));
    checkNotDefault(exchange);
    this.rights.checkAny(exchange);
    await this.context.autoDelete.swept;
    if (!this.find(exchange)) await this.context.catalog.flush();
    if (!this.find(exchange)) throw notFound(exchange);
  }

  async delete(name: string, ifUnused: boolean): Promise<void> {
    const { catalog, tables, autoDelete } = this.context;
    const exchange = this.rights.resource('exchange', withoutLineBreaks(name));
    checkNotDefault(exchange);
    if (exchange.name.startsWith(RESERVED_PREFIX) || isEventsExchange(exchange.vhost, exchange.name))
      throw new BrokerError('ACCESS_REFUSED', `deletion of system ${describe(exchange)} not allowed`);
    this.rights.check('configure', exchange);
    if (!this.find(exchange)) await catalog.flush();
    const node = this.find(exchange);
    if (node?.record === undefined) return;
    if (ifUnused && node.outgoing.size > 0)
      throw new BrokerError('PRECONDITION_FAILED', `${describe(exchange)} in use`);
    const sources = tables.sourcesOf(exchange);
    catalog.deleteExchange(node.record);
    autoDelete.deleteUnbound(sources);
    await this.context.commit();
  }

  find({ vhost, name }: Resource): ExchangeNode | undefined {
    const node = this.context.tables.graph(vhost).exchanges.get(name);
    return node?.definition && node;
  }

  private create(exchange: Resource, declaration: ExchangeDeclaration): Promise<void> {
    checkNotReserved(exchange);
    checkLength('an exchange name', exchange.name);
    this.rights.checkForwardingArgument(exchange, declaration.arguments, ALTERNATE_EXCHANGE);
    checkRetention(exchange, declaration.arguments);
    this.context.checkRoomFor('exchange');
    const { kind, durable, autoDelete, internal } = declaration;
    const { vhost, name } = exchange;
    const table = encodeArguments(declaration.arguments);
    const record = this.context.catalog.declareExchange({
      vhost,
      name,
      kind,
      durable,
      autoDelete,
      internal,
      arguments: table,
    });
    this.context.keepers.provide(record);
    return this.context.commit();
  }
}
