import type { BindingDefinition } from '../federation/index.ts';
import type { Rights } from './access/rights.ts';
import type { BindingDeclaration } from './api.ts';
import type { Context } from './context.ts';
import type { Exchanges } from './exchanges.ts';
import { argumentsOf, encodeArguments } from './fields.ts';
import { checkLength, checkNotDefault, notFound, type Resource, withoutLineBreaks } from './names.ts';
import type { Queues } from './queues.ts';
import { EXCHANGE_KINDS } from './routing/kinds.ts';

interface Ends {
  readonly source: Resource;
  readonly destination: Resource;
  readonly definition: BindingDefinition;
}

/** What one client does to bindings. */
export class Bindings {
  constructor(
    private readonly context: Context,
    private readonly rights: Rights,
    private readonly exchanges: Exchanges,
    private readonly queues: Queues,
  ) {}

  async bind(declaration: BindingDeclaration): Promise<void> {
    const { source, destination, definition } = await this.resolve(declaration);
    if (destination.kind === 'queue' && this.exists(source) && this.exists(destination))
      await this.queues.lookUp(destination);
    const exchange = this.exchanges.find(source)?.definition;
    if (exchange === undefined) throw notFound(source);
    if (!this.exists(destination)) throw notFound(destination);
    if (destination.kind === 'exchange') this.rights.checkForwarding(source, destination.name);
    EXCHANGE_KINDS.get(exchange.kind)?.checkBinding?.(declaration.arguments);
    if (!this.context.tables.has(definition)) this.context.checkRoomFor('binding');
    this.context.catalog.bind(definition);
    await this.context.commit();
  }

  async unbind(declaration: BindingDeclaration): Promise<void> {
    const { source, destination, definition } = await this.resolve(declaration);
    if (destination.kind === 'queue' && this.context.tables.has(definition))
      await this.queues.lookUp(destination);
    if (this.context.tables.has(definition)) {
      const exchange = this.exchanges.find(source)?.record;
      this.context.catalog.unbind(definition);
      if (exchange !== undefined) this.context.autoDelete.deleteUnbound([exchange]);
    }
    await this.context.commit();
  }

  from(source: string): BindingDeclaration[] {
    const exchange = this.rights.resource('exchange', source);
    this.rights.checkAny(exchange);
    return Array.from(
      this.exchanges.find(exchange)?.outgoing.values() ?? [],
      (binding): BindingDeclaration => ({
        source,
        destinationKind: binding.destination.isQueue ? 'queue' : 'exchange',
        destination: binding.destination.name,
        routingKey: binding.routingKey,
        arguments: argumentsOf(binding),
      }),
    ).filter(({ destinationKind, destination }) => this.rights.maySee(destinationKind, destination));
  }

  /** Checks that the client may touch the two ends, and asks the other brokers about an unknown one. */
  private async resolve(declaration: BindingDeclaration): Promise<Ends> {
    const { destinationKind, routingKey } = declaration;
    const source = this.rights.resource('exchange', withoutLineBreaks(declaration.source));
    const destination = this.rights.resource(destinationKind, withoutLineBreaks(declaration.destination));
    this.rights.check('write', destination);
    checkNotDefault(destination);
    checkNotDefault(source);
    this.rights.check('read', source);
    checkLength('a routing key', routingKey);
    const definition: BindingDefinition = {
      vhost: source.vhost,
      source: source.name,
      destinationKind,
      destination: destination.name,
      routingKey,
      arguments: encodeArguments(declaration.arguments),
    };
    if (!this.exists(source) || !this.exists(destination)) await this.context.catalog.flush();
    return { source, destination, definition };
  }

  private exists(end: Resource): boolean {
    return (end.kind === 'queue' ? this.queues.find(end) : this.exchanges.find(end)) !== undefined;
  }
}
