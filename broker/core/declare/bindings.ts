import type { BindingDefinition } from '../../federation/index.ts';
import type { Rights } from '../access/rights.ts';
import type { BindingDeclaration } from '../api.ts';
import type { Context } from '../context.ts';
import type { Exchanges } from './exchanges.ts';
import { argumentsOf, encodeArguments } from '../fields.ts';
import { checkLength, checkNotDefault, notFound, type Resource, withoutLineBreaks } from '../names.ts';
import type { Queues } from './queues.ts';
import { loadRetention } from '../../../features/retention/retained-queues.ts';
import { keeperOf, wantsReplay } from '../../../features/retention/settings.ts';
import { EXCHANGE_KINDS } from '../routing/kinds.ts';
import type { ExchangeNode } from '../routing/tables.ts';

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
    const { tables, catalog } = this.context;
    const ends = await this.resolve(declaration);
    const { source, destination, definition } = ends;
    if (destination.kind === 'queue' && this.exists(source) && this.exists(destination))
      await this.queues.lookUp(destination);
    const { record, definition: exchange } = this.check(ends);
    const replays = wantsReplay(declaration.arguments);
    await EXCHANGE_KINDS.get(exchange?.kind ?? '')?.checkBinding?.(declaration.arguments);
    // Again after each wait: the client may have closed, or either end be gone.
    const check = (): void => {
      if (this.check(ends).record !== record) throw notFound(source);
    };
    const bind = async (): Promise<void> => {
      check();
      const isNew = !tables.has(definition);
      catalog.bind(definition);
      await this.context.commit();
      if (isNew) tables.boundHere.emit(definition);
    };
    if (!replays || record === undefined || keeperOf(record) === undefined || tables.has(definition))
      return bind();
    await (await loadRetention()).replayAndBind(this.context, record, definition, { check, bind });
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
    this.checkKey(source, routingKey);
    return { source, destination, definition };
  }

  /** Throws unless the binding can be made now, and returns its source. */
  private check({ source, destination, definition }: Ends): ExchangeNode {
    const exchange = this.exchanges.find(source);
    if (exchange === undefined) throw notFound(source);
    if (!this.exists(destination)) throw notFound(destination);
    this.rights.check('read', source);
    this.checkKey(source, definition.routingKey);
    if (destination.kind === 'exchange') this.rights.checkForwarding(source, destination.name);
    if (!this.context.tables.has(definition)) this.context.checkRoomFor('binding');
    return exchange;
  }

  private checkKey(source: Resource, routingKey: string): void {
    if (this.exchanges.find(source)?.definition?.kind === 'topic')
      this.rights.checkTopic('read', source.name, routingKey);
  }

  private exists(end: Resource): boolean {
    return (end.kind === 'queue' ? this.queues.find(end) : this.exchanges.find(end)) !== undefined;
  }
}
