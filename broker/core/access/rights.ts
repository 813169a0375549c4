import { Signal } from '../../../runtime/index.ts';
import type { Table } from '../../codec/amqp091/index.ts';
import type { User } from '../api.ts';
import { BrokerError, type ErrorKind, invalid } from '../errors.ts';
import { TYPE_NAMES } from '../fields.ts';
import { describe, isEventsExchange, type Resource, type ResourceKind } from '../names.ts';
import type { Accounts, Grant, Operation, TopicGrant } from './accounts.ts';
import { ConnectionQuota } from './quotas.ts';
import { type LimitValues, Tag, type TopicOperation, type VhostSettings } from './types.ts';

const MAX_REMEMBERED_EXCHANGES = 64;

/** Permission patterns know the default exchange as `amq.default`. */
function nameInPatterns(kind: ResourceKind, name: string): string {
  return name === '' && kind === 'exchange' ? 'amq.default' : name;
}

/** Whoever may do anything to a name may know that it exists. */
export function maySee(grant: Grant | undefined, kind: ResourceKind, name: string): boolean {
  const matched = nameInPatterns(kind, name);
  return grant !== undefined && (grant.configure(matched) || grant.write(matched) || grant.read(matched));
}

/** Checks what one connection may do. It follows changes of the user's permissions, and signals them in `changed`. */
export class Rights {
  readonly changed = new Signal();
  /** Set if the connection counts against its user's and its vhost's limits, as an AMQP connection does. */
  quota: ConnectionQuota | undefined;
  private grant: Grant | undefined;
  /** Cached by exchange, so that a publish needn't build a key. */
  private readonly topicGrants = new Map<string, TopicGrant | undefined>();
  private readonly unsubscribe: () => void;

  constructor(
    private readonly accounts: Accounts,
    readonly user: User,
    readonly vhost: string,
    isCounted = false,
  ) {
    // Only an administrator may learn which vhosts exist.
    if (!accounts.hasVhost(vhost) && accounts.administers(user))
      throw new BrokerError('NOT_ALLOWED', `vhost ${vhost} not found`);
    this.grant = accounts.grant(user, vhost);
    this.checkVhost();
    this.quota = isCounted ? new ConnectionQuota(accounts.quotas, user.name, vhost) : undefined;
    this.unsubscribe = accounts.changed.on(() => {
      // The rights end for good, since a later user or vhost of the same name is a different one.
      if (!accounts.exists(user) || !accounts.hasVhost(vhost)) this.unsubscribe();
      this.topicGrants.clear();
      const before = this.grant;
      this.grant = accounts.grant(user, vhost);
      if (this.grant !== before) this.changed.emit();
    });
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
    if (!this.hasVhost) throw this.refused('NOT_ALLOWED', `access to vhost '${this.vhost}'`);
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

  /** Like `check('write', exchange)`, but it allocates nothing, since it runs for every publish. */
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

  /** Checks a routing key against the topic permission. Call it only for an exchange of the type `topic`. */
  checkTopic(operation: TopicOperation, exchange: string, routingKey: string): void {
    if (this.topicGrant(exchange)?.[operation](routingKey) !== false) return;
    const named = describe(this.resource('exchange', exchange));
    throw this.refused('ACCESS_REFUSED', `${operation} access to topic '${routingKey}' in ${named}`);
  }

  /** Checks that the user may have the broker forward messages from `source` to an exchange. */
  checkForwarding(source: Resource, exchange: string): void {
    const target = this.resource('exchange', exchange);
    this.check('read', source);
    this.check('write', target);
    if (isEventsExchange(this.vhost, exchange))
      throw new BrokerError('ACCESS_REFUSED', `only the broker publishes to ${describe(target)}`);
  }

  /** Calls `checkForwarding` for the exchange that an argument names, if the argument is given. */
  checkForwardingArgument(source: Resource, table: Table, argument: string): void {
    const field = table.get(argument);
    if (field === undefined) return;
    if (field.type !== 'S')
      throw invalid(`invalid type '${TYPE_NAMES[field.type]}' for arg '${argument}' in ${describe(source)}`);
    this.checkForwarding(source, field.value.toString());
  }

  /** Returns the same rights as a separate object, which stays valid when this one is closed. */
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
    return this.refused('ACCESS_REFUSED', `${operation} access to ${named}`);
  }

  private refused(kind: ErrorKind, what: string): BrokerError {
    return new BrokerError(kind, `${what} refused for user '${this.user.name}'`);
  }
}
