import type { BindingDefinition } from '../../federation/index.ts';
import type { Rights } from '../access/index.ts';
import type { BindingDeclaration } from '../api.ts';
import { firstAnswer } from '../feature.ts';
import { argumentsOf, encodeArguments } from '../fields.ts';
import { checkLength, checkNotDefault, notFound, type Resource, withoutLineBreaks } from '../names.ts';
import type { ExchangeNode } from '../routing/index.ts';
import type { Exchanges } from './exchanges.ts';
import { checkLimit, type DeclareParts } from './parts.ts';
import type { Queues } from './queues.ts';

interface Ends {
  readonly source: Resource;
  readonly destination: Resource;
  readonly definition: BindingDefinition;
}

/** One client's binds and unbinds. Each checks permissions, changes the catalog and waits for near brokers. */
export class Bindings {
  constructor(
    private readonly parts: DeclareParts,
    private readonly rights: Rights,
    private readonly exchanges: Exchanges,
    private readonly queues: Queues,
  ) {}

  async bind(declaration: BindingDeclaration): Promise<void> {
    const { tables, walk, claims, hooks, exchangeTypes } = this.parts;
    const ends = await this.resolve(declaration);
    const { source, destination, definition } = ends;
    if (destination.kind === 'queue' && this.exists(source) && this.exists(destination))
      await this.queues.lookUp(destination);
    const { record, definition: exchange } = this.check(ends);
    for (const each of claims) each.bindingArguments?.check(declaration.arguments, source);
    await exchangeTypes.get(exchange?.kind ?? '')?.checkBinding?.(declaration.arguments);
    // This is repeated after each wait, since the client may have closed, or either end may have been deleted.
    const check = (): void => {
      if (this.check(ends).record !== record) throw notFound(source);
    };
    const bind = async (): Promise<void> => {
      check();
      const isNew = !tables.has(definition);
      this.parts.catalog.bind(definition);
      await this.parts.commits.commit();
      if (isNew) for (const each of hooks) each.bound?.(definition);
    };
    if (record === undefined || tables.has(definition)) return bind();
    const request = { exchange: record, binding: definition, tables, walk, check, bind };
    await (firstAnswer(hooks, (each) => each.bind?.(request)) ?? bind());
  }

  async unbind(declaration: BindingDeclaration): Promise<void> {
    const { source, destination, definition } = await this.resolve(declaration);
    if (destination.kind === 'queue' && this.parts.tables.has(definition))
      await this.queues.lookUp(destination);
    if (this.parts.tables.has(definition)) {
      const exchange = this.exchanges.find(source)?.record;
      this.parts.catalog.unbind(definition);
      if (exchange !== undefined) this.parts.autoDelete.deleteUnbound([exchange]);
    }
    await this.parts.commits.commit();
  }

  /** An exchange's bindings to the destinations that the user may know of. */
  from(source: string): BindingDeclaration[] {
    const exchange = this.rights.resource('exchange', source);
    this.rights.checkAny(exchange);
    return [...(this.exchanges.find(exchange)?.outgoing.values() ?? [])].flatMap((binding) => {
      const [{ routingKey }, { isQueue, name: destination }] = [binding, binding.destination];
      const destinationKind = isQueue ? 'queue' : 'exchange';
      if (!this.rights.maySee(destinationKind, destination)) return [];
      return { source, destinationKind, destination, routingKey, arguments: argumentsOf(binding) } as const;
    });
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
    const unknown = [source, destination].filter((end) => !this.exists(end));
    if (unknown.length > 0)
      await this.parts.lookups.ask(unknown, () => unknown.every((end) => this.exists(end)));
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
    if (!this.parts.tables.has(definition)) checkLimit(this.parts, 'binding');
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
