import { Signal } from '../../../runtime/index.ts';
import type { Table } from '../../table/index.ts';
import { BrokerError, type User } from '../api.ts';
import { TYPE_NAMES } from '../fields.ts';
import { describe, isEventsExchange, type Resource, type ResourceKind } from '../names.ts';
import type { Accounts, Grant, Operation } from './accounts.ts';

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
  private grant: Grant | undefined;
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
      const before = this.grant;
      this.grant = accounts.grant(user, vhost);
      if (this.grant !== before) this.changed.emit();
    });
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
      throw new BrokerError('PRECONDITION_FAILED', problem);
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
  }

  private refusal(operation: Operation, resource: Resource): BrokerError {
    const named = describe({ ...resource, name: nameInPatterns(resource.kind, resource.name) });
    return new BrokerError(
      'ACCESS_REFUSED',
      `${operation} access to ${named} refused for user '${this.user.name}'`,
    );
  }
}
