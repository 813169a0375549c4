import { Signal } from '../../../runtime/index.ts';
import type { Table } from '../../codec/amqp091/index.ts';
import type { User } from '../api.ts';
import { BrokerError, invalid } from '../errors.ts';
import { TYPE_NAMES } from '../fields.ts';
import { describe, isEventsExchange, type Resource, type ResourceKind } from '../names.ts';
import type { LimitValues, VhostSettings } from './types.ts';
import { type Accounts, type Grant, type Operation, type TopicGrant } from './accounts.ts';
import { ConnectionQuota } from './quotas.ts';
import { Tag } from './tags.ts';
import type { TopicOperation } from './topic-permissions.ts';

const MAX_REMEMBERED_EXCHANGES = 64;

/** The default exchange has a name for permissions. */
function nameInPatterns(kind: ResourceKind, name: string): string {
  return name === '' && kind === 'exchange' ? 'amq.default' : name;
}

/** Whoever may do anything to a name may know that it exists. */
export function maySee(grant: Grant | undefined, kind: ResourceKind, name: string): boolean {
  const matched = nameInPatterns(kind, name);
  return grant !== undefined && (grant.configure(matched) || grant.write(matched) || grant.read(matched));
}

/** What one connection may do, as the permissions stand now. */
export class Rights {
  readonly changed = new Signal();
  /** Only an AMQP connection has one. */
  quota: ConnectionQuota | undefined;
  private grant: Grant | undefined;
  /** By exchange, so that a publish needn't build a key. */
  private readonly topicGrants = new Map<string, TopicGrant | undefined>();
  private readonly unsubscribe: () => void;

  constructor(
    private readonly accounts: Accounts,
    readonly user: User,
    readonly vhost: string,
  ) {
    // Only an administrator may learn which vhosts exist.
    if (!accounts.hasVhost(vhost) && accounts.administers(user))
      throw new BrokerError('NOT_ALLOWED', `vhost ${vhost} not found`);
    this.grant = accounts.grant(user, vhost);
    this.checkVhost();
    this.unsubscribe = accounts.changed.on(() => {
      // For good: a later user or vhost of the same name is another one.
      if (!accounts.exists(user) || !accounts.hasVhost(vhost)) this.unsubscribe();
      this.topicGrants.clear();
      const before = this.grant;
      this.grant = accounts.grant(user, vhost);
      if (this.grant !== before) this.changed.emit();
    });
  }

  /** Counts the connection against its user's and its vhost's limits, or refuses it. */
  counted(): this {
    try {
      this.quota = new ConnectionQuota(this.accounts.quotas, this.user.name, this.vhost);
      return this;
    } catch (error) {
      this.close();
      throw error;
    }
  }

  get administers(): boolean {
    return this.accounts.administers(this.user);
  }

  get impersonates(): boolean {
    return this.accounts.users.entries.get(this.user.name)?.tags.includes(Tag.impersonator) ?? false;
  }

  get vhostSettings(): VhostSettings {
    return this.accounts.settingsOf(this.vhost);
  }

  get vhostLimits(): LimitValues {
    return this.accounts.quotas.limits('vhost', this.vhost);
  }

  resource(kind: ResourceKind, name: string): Resource {
    return { kind, vhost: this.vhost, name };
  }

  get hasVhost(): boolean {
    return this.grant !== undefined;
  }

  checkVhost(): void {
    if (!this.hasVhost)
      throw new BrokerError(
        'NOT_ALLOWED',
        `access to vhost '${this.vhost}' refused for user '${this.user.name}'`,
      );
  }

  allows(operation: Operation, { kind, name }: Resource): boolean {
    return this.grant?.[operation](nameInPatterns(kind, name)) ?? false;
  }

  maySee(kind: ResourceKind, name: string): boolean {
    return maySee(this.grant, kind, name);
  }

  check(operation: Operation, resource: Resource): void {
    if (!this.allows(operation, resource)) throw this.refusal(operation, resource);
  }

  checkAny(resource: Resource): void {
    if (!this.maySee(resource.kind, resource.name)) throw this.refusal('configure', resource);
  }

  /** The same as `check`, without an allocation. */
  checkPublish(exchange: string): void {
    if (!this.grant?.write(nameInPatterns('exchange', exchange)))
      throw this.refusal('write', this.resource('exchange', exchange));
  }

  /** Whether any user has a topic permission. If none has, a publish needs no further check. */
  get mayLimitTopics(): boolean {
    return this.accounts.topicPermissions.entries.size > 0;
  }

  /** Undefined if the user may use any routing key on that exchange. */
  topicGrant(exchange: string): TopicGrant | undefined {
    if (!this.topicGrants.has(exchange)) {
      if (this.topicGrants.size >= MAX_REMEMBERED_EXCHANGES) this.topicGrants.clear();
      this.topicGrants.set(exchange, this.accounts.topicGrant(this.user, this.vhost, exchange));
    }
    return this.topicGrants.get(exchange);
  }

  /** For an exchange of the type `topic`. */
  checkTopic(operation: TopicOperation, exchange: string, routingKey: string): void {
    if (this.topicGrant(exchange)?.[operation](routingKey) !== false) return;
    const named = describe(this.resource('exchange', exchange));
    throw new BrokerError(
      'ACCESS_REFUSED',
      `${operation} access to topic '${routingKey}' in ${named} refused for user '${this.user.name}'`,
    );
  }

  /** For having the broker pass messages on from `source` to an exchange. */
  checkForwarding(source: Resource, exchange: string): void {
    const target = this.resource('exchange', exchange);
    this.check('read', source);
    this.check('write', target);
    if (isEventsExchange(this.vhost, exchange))
      throw new BrokerError('ACCESS_REFUSED', `only the broker publishes to ${describe(target)}`);
  }

  /** The same, if the argument names such an exchange. */
  checkForwardingArgument(source: Resource, table: Table, argument: string): void {
    const field = table.get(argument);
    if (field === undefined) return;
    if (field.type !== 'S') {
      const problem = `invalid type '${TYPE_NAMES[field.type]}' for arg '${argument}' in ${describe(source)}`;
      throw invalid(problem);
    }
    this.checkForwarding(source, field.value.toString());
  }

  /** The same rights, which follow the permissions until they are closed themselves. */
  copy(): Rights {
    this.checkVhost();
    return new Rights(this.accounts, this.user, this.vhost);
  }

  /** Refuses everything from now on, which also stops operations that are still waiting. */
  close(): void {
    this.unsubscribe();
    this.grant = undefined;
    this.quota?.release();
    this.quota = undefined;
  }

  private refusal(operation: Operation, resource: Resource): BrokerError {
    const named = describe({ ...resource, name: nameInPatterns(resource.kind, resource.name) });
    return new BrokerError(
      'ACCESS_REFUSED',
      `${operation} access to ${named} refused for user '${this.user.name}'`,
    );
  }
}
