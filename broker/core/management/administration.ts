import { isDeepStrictEqual } from 'node:util';
import { messageOf, SetupError } from '../../../runtime/index.ts';
import { type Catalog, type QueueRecord, QueueRefusal } from '../../federation/index.ts';
import * as access from '../access/index.ts';
import type { LimitScope, LimitValues, Permission, TopicPermission, VhostSettings } from '../access/index.ts';
import type { User } from '../api.ts';
import { BrokerError, invalid } from '../errors.ts';
import type { CoreParts } from '../feature.ts';
import { checkLength, DEFAULT_VHOST } from '../names.ts';
import {
  checkPolicy,
  checkPolicyKeys,
  POLICY_KINDS,
  type Policy,
  type PolicyKind,
  policiesIn,
  removePolicy,
  storePolicy,
} from '../policies/index.ts';

const MAX_PASSWORD_BYTES = 1024;
const MAX_TAGS = 16;
const MAX_DESCRIPTION_BYTES = 4096;
/** Policies are limited because each is tried against every queue and exchange of its vhost whenever one changes. */
const MAX_POLICIES = 1000;

/** What is left out stays as it is. */
export type VhostChange = { readonly [Name in keyof VhostSettings]?: VhostSettings[Name] | undefined };

export interface UserListing {
  readonly name: string;
  /** Those that have a meaning are listed in `Tag`. */
  readonly tags: readonly string[];
  /** Left out if the user has no limits. */
  readonly limits?: LimitValues;
}

export interface UserChange {
  /** A new user needs a password or a hash. If both are left out, the password stays as it is. */
  readonly password?: string | undefined;
  readonly hash?: access.PortableHash | undefined;
  /** Left out, the tags stay as they are. */
  readonly tags?: readonly string[] | undefined;
}

export type Credentials = Readonly<Record<'name' | 'password', string>>;

export interface AdministrationParts extends Pick<CoreParts, 'runtime' | 'federation' | 'commits'> {
  readonly catalog: Catalog;
  readonly accounts: access.Accounts;
  readonly passwords: access.Passwords;
}

function checkName(what: string, name: string): void {
  checkLength(what, name);
  if (name === '' || /\p{Cc}/u.test(name)) throw invalid(`${what} can't be empty or hold control characters`);
}

function checkTags(owner: string, tags: readonly string[]): void {
  if (tags.length > MAX_TAGS) throw invalid(`${owner} can't have more than ${MAX_TAGS} tags`);
  for (const tag of tags) checkName('a tag', tag);
}

function changedVhost(before: VhostSettings, change: VhostChange): VhostSettings {
  const {
    description = before.description,
    tags = before.tags,
    defaultQueueType = before.defaultQueueType,
    protectedFromDeletion = before.protectedFromDeletion,
  } = change;
  checkTags('a vhost', tags);
  if (Buffer.byteLength(description) > MAX_DESCRIPTION_BYTES)
    throw invalid(`a description can't have more than ${MAX_DESCRIPTION_BYTES} bytes`);
  if (defaultQueueType !== 'classic' && defaultQueueType !== 'quorum')
    throw invalid(`the default queue type must be classic or quorum, not ${defaultQueueType}`);
  return { description, tags, defaultQueueType, protectedFromDeletion };
}

function checkUser(name: string, { password, tags = [] }: UserChange): void {
  checkName('a user name', name);
  checkTags('a user', tags);
  if (password === '' || Buffer.byteLength(password ?? '') > MAX_PASSWORD_BYTES)
    throw invalid(`a password must have 1 to ${MAX_PASSWORD_BYTES} bytes`);
}

/** Throws if the credentials won't do for `CoreOptions.administrator`. */
export function checkFirstAdministrator({ name, password }: Credentials): void {
  try {
    checkUser(name, { password });
  } catch (error) {
    throw new SetupError(`The first administrator can't be created: ${messageOf(error)}.`);
  }
}

/** The part of `Management` that only administrators may use. Each `put` resolves with true if it created something. */
export class Administration<Parts extends AdministrationParts> {
  protected readonly accounts: access.Accounts;

  constructor(protected readonly parts: Parts) {
    this.accounts = parts.accounts;
  }

  users(actor: User): UserListing[] {
    this.authorize(actor);
    const { users, quotas } = this.accounts;
    return Array.from(users.entries, ([name, { tags }]) => {
      const limits = quotas.limits('user', name);
      return Object.keys(limits).length === 0 ? { name, tags } : { name, tags, limits };
    });
  }

  passwordHash(actor: User, name: string): access.PortableHash {
    this.authorize(actor);
    this.checkUserExists(name);
    return access.toPortable(this.accounts.users.entries.get(name)?.passwordHash);
  }

  async isHashOf(actor: User, password: string, portable: access.PortableHash): Promise<boolean> {
    this.authorize(actor);
    const hash = access.fromPortable(portable);
    return hash !== undefined && this.parts.passwords.verify(password, hash);
  }

  /**
   * Returns an actor with every right in every vhost, to import definitions as. The administrator has no permissions in
   * the vhosts that it imports, and may lose its own along the way.
   */
  importer(actor: User): User {
    this.authorize(actor);
    return access.IMPORTER;
  }

  async putUser(actor: User, name: string, change: UserChange): Promise<boolean> {
    this.authorize(actor);
    checkUser(name, change);
    const given = change.hash && access.fromPortable(change.hash);
    const hash = change.password === undefined ? given : await this.parts.passwords.hash(change.password);
    this.authorize(actor);
    const before = this.accounts.users.entries.get(name);
    const tags = change.tags ?? before?.tags ?? [];
    const account = hash || change.hash ? access.newAccount(tags, hash) : before && { ...before, tags };
    if (account === undefined) throw invalid('a new user needs a password');
    this.replaceUser(name, account);
    await this.parts.commits.commit();
    return before === undefined;
  }

  async deleteUser(actor: User, name: string): Promise<void> {
    this.authorize(actor);
    this.checkUserExists(name);
    this.replaceUser(name, undefined);
    await this.parts.commits.commit();
  }

  /** The actor gets all permissions in a new vhost. */
  async putVhost(actor: User, name: string, change: VhostChange = {}): Promise<boolean> {
    this.authorize(actor);
    checkName('a vhost name', name);
    const isNew = !this.accounts.hasVhost(name);
    // Islands may have left something behind under this name.
    if (isNew) this.clearVhost(name);
    const before = this.accounts.settingsOf(name);
    const settings = changedVhost(before, change);
    if (!isDeepStrictEqual(settings, before)) this.accounts.vhostSettings.set(name, settings);
    if (isNew) {
      this.accounts.vhosts.set(name, {});
      if (actor !== access.GUEST && actor !== access.IMPORTER)
        this.accounts.permit({ vhost: name, user: actor.name, ...access.ALL_PATTERNS });
    }
    await this.parts.commits.commit();
    return isNew;
  }

  /** Deletes its queues, exchanges, permissions and policies too. The caller must check `protectedFromDeletion`. */
  async deleteVhost(actor: User, name: string): Promise<void> {
    const { catalog } = this.parts;
    this.authorize(actor);
    this.checkVhostExists(name);
    if (name === DEFAULT_VHOST) throw invalid(`the vhost '${DEFAULT_VHOST}' can't be deleted`);
    this.accounts.vhosts.set(name, undefined);
    this.clearVhost(name);
    // Once every broker knows that the vhost is gone, no client can declare in it any more.
    await this.parts.commits.commit();
    const exchanges = [...catalog.exchanges.all()].filter(({ definition }) => definition.vhost === name);
    const queues = [...catalog.queues.all()].filter(({ definition }) => definition.vhost === name);
    for (const exchange of exchanges) catalog.deleteExchange(exchange);
    // A binding between built-in exchanges has no end whose deletion would remove it.
    for (const binding of [...catalog.bindings()])
      if (binding.vhost === name && binding.destinationKind === 'exchange') catalog.unbind(binding);
    await Promise.all(queues.map((queue) => this.deleteQueue(queue)));
    await this.parts.commits.commit();
  }

  permissions(actor: User): Permission[] {
    this.authorize(actor);
    return [...this.accounts.permissions.entries.values()];
  }

  async putPermission(actor: User, permission: Permission): Promise<boolean> {
    this.authorize(actor);
    this.checkVhostExists(permission.vhost);
    this.checkUserExists(permission.user);
    for (const pattern of [permission.configure, permission.write, permission.read]) access.nameTest(pattern);
    const isNew = !this.accounts.permissions.entries.has(access.keyOf(permission.vhost, permission.user));
    this.accounts.permit(permission);
    await this.parts.commits.commit();
    return isNew;
  }

  async deletePermission(actor: User, vhost: string, user: string): Promise<void> {
    this.authorize(actor);
    const key = access.keyOf(vhost, user);
    if (!this.accounts.permissions.entries.has(key))
      throw new BrokerError('NOT_FOUND', `user '${user}' has no permission in vhost '${vhost}'`);
    this.accounts.permissions.set(key, undefined);
    await this.parts.commits.commit();
  }

  topicPermissions(actor: User): TopicPermission[] {
    this.authorize(actor);
    return [...this.accounts.topicPermissions.entries.values()];
  }

  async putTopicPermission(actor: User, permission: TopicPermission): Promise<boolean> {
    const { topicPermissions } = this.accounts;
    this.authorize(actor);
    this.checkVhostExists(permission.vhost);
    this.checkUserExists(permission.user);
    checkLength('an exchange name', permission.exchange);
    for (const operation of ['write', 'read'] as const)
      access.nameTest(access.topicPattern(permission, operation));
    const key = access.keyOf(permission.vhost, permission.user, permission.exchange);
    const isNew = !topicPermissions.entries.has(key);
    topicPermissions.set(key, permission);
    await this.parts.commits.commit();
    return isNew;
  }

  /** Without an exchange, this deletes all the topic permissions that the user has in the vhost. */
  async deleteTopicPermissions(actor: User, vhost: string, user: string, exchange?: string): Promise<void> {
    const keys = this.topicPermissions(actor)
      .filter((each) => each.vhost === vhost && each.user === user)
      .filter((each) => exchange === undefined || each.exchange === exchange)
      .map((each) => access.keyOf(vhost, user, each.exchange));
    if (keys.length === 0)
      throw new BrokerError('NOT_FOUND', `user '${user}' has no such topic permission in vhost '${vhost}'`);
    for (const key of keys) this.accounts.topicPermissions.set(key, undefined);
    await this.parts.commits.commit();
  }

  limits(actor: User, scope: LimitScope, name: string): LimitValues {
    this.authorize(actor);
    if (scope === 'user') this.checkUserExists(name);
    else this.checkVhostExists(name);
    return this.accounts.quotas.limits(scope, name);
  }

  async putLimits(actor: User, scope: LimitScope, name: string, change: LimitValues): Promise<void> {
    if (!isDeepStrictEqual(this.limits(actor, scope, name), change))
      this.accounts.quotas.change(scope, name, change);
    await this.parts.commits.commit();
  }

  policies(actor: User, kind: PolicyKind = 'policies'): Policy[] {
    this.authorize(actor);
    return policiesIn(this.parts.catalog, kind);
  }

  async putPolicy(actor: User, policy: Policy, kind: PolicyKind = 'policies'): Promise<boolean> {
    const all = this.policies(actor, kind);
    this.checkVhostExists(policy.vhost);
    checkName('a policy name', policy.name);
    if (actor !== access.IMPORTER) checkPolicyKeys(policy, kind);
    checkPolicy(policy);
    const isNew = !all.some(({ vhost, name }) => vhost === policy.vhost && name === policy.name);
    if (isNew && all.length >= MAX_POLICIES) throw invalid(`the policy limit (${MAX_POLICIES}) is reached`);
    storePolicy(this.parts.catalog, policy, kind);
    await this.parts.commits.commit();
    return isNew;
  }

  async deletePolicy(actor: User, vhost: string, name: string, kind: PolicyKind = 'policies'): Promise<void> {
    this.authorize(actor);
    if (!removePolicy(this.parts.catalog, vhost, name, kind))
      throw new BrokerError('NOT_FOUND', `no policy '${name}' in vhost '${vhost}'`);
    await this.parts.commits.commit();
  }

  private clearVhost(vhost: string): void {
    const { catalog } = this.parts;
    this.accounts.forbid('vhost', vhost);
    this.accounts.vhostSettings.set(vhost, undefined);
    for (const kind of POLICY_KINDS)
      for (const policy of policiesIn(catalog, kind))
        if (policy.vhost === vhost) removePolicy(catalog, vhost, policy.name, kind);
  }

  private replaceUser(name: string, account: access.Account | undefined): void {
    const { users } = this.accounts;
    const before = users.entries.get(name);
    const administrators = [...users.entries.values()].filter(access.isAdministrator);
    // Without an administrator, guest would be let in again.
    if (administrators.length === 1 && administrators[0] === before && !access.isAdministrator(account))
      throw invalid(`'${name}' is the last administrator`);
    // A new user doesn't inherit a permission that was set on one island while another deleted the name.
    if (before === undefined || account === undefined) this.accounts.forbid('user', name);
    users.set(name, account);
  }

  private async deleteQueue(queue: QueueRecord): Promise<void> {
    const { federation, runtime } = this.parts;
    if (queue.definition.owner !== undefined) return federation.discard(queue);
    try {
      await federation.queue(queue).delete({ ifUnused: false, ifEmpty: false });
    } catch (error) {
      if (!(error instanceof QueueRefusal)) throw error;
      if (error.reason === 'deleted') return;
      const { vhost, name } = queue.definition;
      runtime.log.warn(
        { vhost, queue: name },
        'a queue of a deleted vhost stays, as its home did not answer',
      );
    }
  }

  private authorize(actor: User): void {
    if (!this.accounts.administers(actor))
      throw new BrokerError('ACCESS_REFUSED', `user '${actor.name}' is not an administrator`);
  }

  private checkUserExists(name: string): void {
    if (!this.accounts.users.entries.has(name)) throw new BrokerError('NOT_FOUND', `no user '${name}'`);
  }

  private checkVhostExists(name: string): void {
    if (!this.accounts.hasVhost(name)) throw new BrokerError('NOT_FOUND', `no vhost '${name}'`);
  }
}
