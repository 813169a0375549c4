import type {
  BindingDefinition,
  ExchangeDefinition,
  QueueDefinition,
  QueueRecord,
} from '../../federation/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../model/index.ts';
import { encodeProperties } from '../../codec/amqp091/index.ts';
import { ADMINISTRATOR_TAG, GUEST } from '../access/accounts.ts';
import { Administration } from '../access/administration.ts';
import { maySee } from '../access/rights.ts';
import { Tag } from '../access/tags.ts';
import type { User } from '../api.ts';
import type { ExchangeListing, Management, Policy, QueuePolicies, VhostSettings } from './management.ts';
import {
  builtInExchanges,
  DEFAULT_VHOST,
  EVENTS_EXCHANGE,
  isHiddenQueue,
  type ResourceKind,
} from '../names.ts';
import { exchangePolicy, queuePolicies } from '../policies/in-force.ts';
import { Publisher } from '../publish/publisher.ts';
import { Topics } from '../../../features/content-topics/topics.ts';

type Visible = (kind: ResourceKind, vhost: string, name: string) => boolean;

export class Manager extends Administration implements Management {
  readonly topics: Topics = new Topics(this.context, (routingKey, json) => this.announce(routingKey, json));
  private readonly announcer = new Publisher(this.context, DEFAULT_VHOST);

  tagsOf(actor: User): readonly string[] {
    return actor === GUEST ? [ADMINISTRATOR_TAG] : (this.accounts.users.entries.get(actor.name)?.tags ?? []);
  }

  monitors(actor: User): boolean {
    return this.accounts.administers(actor) || this.tagsOf(actor).includes(Tag.monitoring);
  }

  mayRead(actor: User, { vhost, name }: QueueDefinition): boolean {
    return this.accounts.grant(actor, vhost)?.read(name) ?? false;
  }

  traffic(): ReturnType<Management['traffic']> {
    return { ...this.context.traffic };
  }

  exchanges(actor: User): ExchangeListing[] {
    const visible = this.visibleTo(actor);
    const builtIn = this.vhosts(actor).flatMap(builtInExchanges);
    return [
      ...builtIn.map((definition) => ({ definition, placement: undefined })),
      ...this.context.catalog.exchanges.all(),
    ].filter(({ definition }) => visible('exchange', definition.vhost, definition.name));
  }

  queues(actor: User): QueueRecord[] {
    const visible = this.visibleTo(actor);
    const queues = [...this.context.catalog.queues.all()].filter(
      ({ definition }) => !isHiddenQueue(definition.name),
    );
    return queues.filter(({ definition }) => visible('queue', definition.vhost, definition.name));
  }

  exchange(actor: User, vhost: string, name: string): ExchangeListing | undefined {
    if (!this.accounts.hasVhost(vhost) || !this.visibleTo(actor)('exchange', vhost, name)) return undefined;
    const definition = builtInExchanges(vhost).find((each) => each.name === name);
    return definition
      ? { definition, placement: undefined }
      : this.context.catalog.exchanges.get(vhost, name);
  }

  queue(actor: User, vhost: string, name: string): QueueRecord | undefined {
    const isVisible = !isHiddenQueue(name) && this.visibleTo(actor)('queue', vhost, name);
    return isVisible ? this.context.catalog.queues.get(vhost, name) : undefined;
  }

  bindings(actor: User): BindingDefinition[] {
    const visible = this.visibleTo(actor);
    return [...this.context.catalog.bindings()].filter(
      ({ vhost, source, destinationKind, destination }) =>
        visible('exchange', vhost, source) && visible(destinationKind, vhost, destination),
    );
  }

  vhosts(actor: User): string[] {
    const all = [DEFAULT_VHOST, ...this.accounts.vhosts.entries.keys()];
    return all.filter((vhost) => this.monitors(actor) || this.accounts.grant(actor, vhost));
  }

  vhostSettings(name: string): VhostSettings {
    return this.accounts.settingsOf(name);
  }

  queuePolicies(queue: QueueDefinition): QueuePolicies {
    return queuePolicies(queue, this.context.catalog);
  }

  exchangePolicy(exchange: ExchangeDefinition): Policy | undefined {
    return exchangePolicy(exchange, this.context.catalog);
  }

  announce(routingKey: string, json: object): void {
    const properties = encodeProperties({ contentType: 'application/json' });
    const body = Buffer.from(JSON.stringify(json));
    const event = new Message(
      MessageFormat.amqp091,
      EVENTS_EXCHANGE,
      routingKey,
      false,
      0,
      NO_TTL,
      properties,
      body,
    );
    this.announcer.announce(event);
  }

  private visibleTo(actor: User): Visible {
    if (this.monitors(actor)) return () => true;
    const grants = new Map(this.vhosts(actor).map((vhost) => [vhost, this.accounts.grant(actor, vhost)]));
    return (kind, vhost, name) => maySee(grants.get(vhost), kind, name);
  }
}
