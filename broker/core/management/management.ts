import type {
  BindingDefinition,
  ExchangeDefinition,
  QueueDefinition,
  QueueRecord,
  QueueSettings,
} from '../../federation/index.ts';
import type { Placement } from '../../model/index.ts';
import { GUEST, maySee, Tag, type VhostSettings } from '../access/index.ts';
import type { User } from '../api.ts';
import { builtInExchanges, DEFAULT_VHOST, isHiddenQueue, type ResourceKind } from '../names.ts';
import type { Policies, Policy, QueuePolicies } from '../policies/index.ts';
import type { Router, RoutingTables, Rule } from '../routing/index.ts';
import { Administration, type AdministrationParts } from './administration.ts';

type Visible = (kind: ResourceKind, vhost: string, name: string) => boolean;

export interface ExchangeListing {
  readonly definition: ExchangeDefinition;
  /** Undefined for a built-in exchange, which every broker has. */
  readonly placement: Placement | undefined;
}

interface ManagementParts extends AdministrationParts {
  readonly policies: Policies;
  readonly tables: RoutingTables;
  readonly traffic: { readonly published: number; readonly unroutable: number };
  readonly announce: (routingKey: string, json: object) => void;
}

/**
 * The core as the HTTP API sees it. `actor` is the user from `Core.login`. A user who monitors sees everything, and any
 * other sees the names that one of its permission patterns matches. Refusals are thrown as a `BrokerError`. A change
 * resolves once every reachable broker has it.
 */
export class Management extends Administration<ManagementParts> {
  /** Publishes a transient event as JSON on `oigy.events` in the vhost "/". */
  readonly announce = this.parts.announce;

  tagsOf(actor: User): readonly string[] {
    return actor === GUEST ? [Tag.administrator] : (this.accounts.users.entries.get(actor.name)?.tags ?? []);
  }

  monitors(actor: User): boolean {
    return this.accounts.administers(actor) || this.tagsOf(actor).includes(Tag.monitoring);
  }

  mayRead(actor: User, { vhost, name }: QueueDefinition): boolean {
    return this.accounts.grant(actor, vhost)?.read(name) ?? false;
  }

  /** How many messages this broker's clients have published since its start, and how many reached no queue. */
  traffic(): ManagementParts['traffic'] {
    return { ...this.parts.traffic };
  }

  exchanges(actor: User): ExchangeListing[] {
    const visible = this.visibleTo(actor);
    const builtIn = this.vhosts(actor).flatMap(builtInExchanges);
    return [
      ...builtIn.map((definition) => ({ definition, placement: undefined })),
      ...this.parts.catalog.exchanges.all(),
    ].filter(({ definition }) => visible('exchange', definition.vhost, definition.name));
  }

  queues(actor: User): QueueRecord[] {
    const visible = this.visibleTo(actor);
    return [...this.parts.catalog.queues.all()].filter(
      ({ definition: { vhost, name } }) => !isHiddenQueue(name) && visible('queue', vhost, name),
    );
  }

  exchange(actor: User, vhost: string, name: string): ExchangeListing | undefined {
    if (!this.accounts.hasVhost(vhost) || !this.visibleTo(actor)('exchange', vhost, name)) return undefined;
    const definition = builtInExchanges(vhost).find((each) => each.name === name);
    return definition ? { definition, placement: undefined } : this.parts.catalog.exchanges.get(vhost, name);
  }

  queue(actor: User, vhost: string, name: string): QueueRecord | undefined {
    const isVisible = !isHiddenQueue(name) && this.visibleTo(actor)('queue', vhost, name);
    return isVisible ? this.parts.catalog.queues.get(vhost, name) : undefined;
  }

  /** The bindings whose two ends the user may see. Those of the default exchange aren't listed. */
  bindings(actor: User): BindingDefinition[] {
    const visible = this.visibleTo(actor);
    return [...this.parts.catalog.bindings()].filter(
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
    return this.parts.policies.ofQueue(queue);
  }

  queueSettings(queue: QueueDefinition): QueueSettings {
    return this.parts.policies.queueSettings(queue);
  }

  exchangePolicy(exchange: ExchangeDefinition): Policy | undefined {
    return this.parts.policies.ofExchange(exchange);
  }

  /** This broker's router for an exchange, for a feature whose routers keep statistics. */
  routerOf({ vhost, name }: ExchangeDefinition): Router<Rule> | undefined {
    return this.parts.tables.graph(vhost).exchanges.get(name)?.router;
  }

  private visibleTo(actor: User): Visible {
    if (this.monitors(actor)) return () => true;
    const grants = new Map(this.vhosts(actor).map((vhost) => [vhost, this.accounts.grant(actor, vhost)]));
    return (kind, vhost, name) => maySee(grants.get(vhost), kind, name);
  }
}
