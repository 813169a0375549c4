/** Users, vhosts and permissions, as the catalog carries them. The codecs and section names are stored formats. */
import { type Log, Signal, schema } from '../../../runtime/index.ts';
import type { Catalog } from '../../federation/index.ts';
import type { User } from '../api.ts';
import { BrokerError } from '../errors.ts';
import { DEFAULT_VHOST } from '../names.ts';
import { type PasswordHash, passwordHashCodec } from './passwords.ts';
import { everything, type NameTest, nameTest, nothing, topicPattern } from './pattern.ts';
import { Quotas } from './quotas.ts';
import { keyOf, Section } from './section.ts';
import type { Patterns, Permission, TopicOperation, TopicPermission, VhostSettings } from './types.ts';
import { permissionCodec, Tag, topicCodec, vhostSettingsCodec } from './types.ts';

const { bytes, list, optional, struct, text } = schema;

/** The hash is encoded separately, so that a user whose kind of hash this version doesn't know still exists. */
const accountCodec = struct({ tags: list(text), passwordHash: optional(bytes) });
export type Account = schema.ValueOf<typeof accountCodec>;
const PLAIN_VHOST: VhostSettings = {
  description: '',
  tags: [],
  defaultQueueType: 'classic',
  protectedFromDeletion: false,
};

export const ALL_PATTERNS: Patterns = { configure: '.*', write: '.*', read: '.*' };
/** The login that works until there is an administrator. It isn't stored, and is recognised by object identity. */
export const GUEST: User = { name: 'guest', administrator: true };
/** An unstored user with every right, for imports and the broker's own work. Nobody can log in as it. */
export const IMPORTER: User = { name: 'importer', administrator: true };

export type Operation = keyof Patterns;
export type Grant = Readonly<Record<Operation, NameTest>>;
export type TopicGrant = Readonly<Record<TopicOperation, NameTest>>;
const FULL_GRANT: Grant = { configure: everything, write: everything, read: everything };

export function isAdministrator(account: Account | undefined): boolean {
  return account?.tags.includes(Tag.administrator) ?? false;
}

export function newAccount(tags: readonly string[], hash: PasswordHash | undefined): Account {
  return { tags, passwordHash: hash && schema.encode(passwordHashCodec, hash) };
}

/** Every broker's decoded view of the users, vhosts and permissions, kept current as the catalog changes. */
export class Accounts {
  readonly users: Section<Account>;
  readonly vhosts: Section<object>;
  readonly permissions: Section<Permission>;
  readonly topicPermissions: Section<TopicPermission>;
  /** Separate from `vhosts`, which doesn't list "/". */
  readonly vhostSettings: Section<VhostSettings>;
  readonly quotas: Quotas;
  readonly changed = new Signal();
  readonly stop: () => void;
  private readonly grants = new WeakMap<Permission, Grant>();
  private readonly topicGrants = new WeakMap<TopicPermission, TopicGrant>();
  private administered: boolean | undefined = undefined;

  constructor(
    catalog: Catalog,
    private readonly log: Log,
  ) {
    this.users = new Section(catalog, log, 'users', accountCodec);
    this.vhosts = new Section<object>(catalog, log, 'vhosts', struct({}));
    this.permissions = new Section(catalog, log, 'permissions', permissionCodec);
    this.topicPermissions = new Section(catalog, log, 'topic-permissions', topicCodec);
    this.vhostSettings = new Section(catalog, log, 'vhost-settings', vhostSettingsCodec);
    this.quotas = new Quotas(catalog, log);
    const { users, vhosts, permissions, topicPermissions, vhostSettings, quotas } = this;
    const sections = [users, vhosts, permissions, topicPermissions, vhostSettings, quotas.section];
    this.stop = catalog.valueChanged.on(({ section, name }) => {
      const changed = sections.find((each) => each.name === section);
      if (changed === undefined) return;
      changed.reload(name);
      this.administered = undefined;
      this.changed.emit();
    });
  }

  get hasAdministrator(): boolean {
    return (this.administered ??= [...this.users.entries.values()].some(isAdministrator));
  }

  hasVhost(name: string): boolean {
    return name === DEFAULT_VHOST || this.vhosts.entries.has(name);
  }

  settingsOf(vhost: string): VhostSettings {
    return this.vhostSettings.entries.get(vhost) ?? PLAIN_VHOST;
  }

  /** Whether a user that logged in earlier is still one. */
  exists(user: User): boolean {
    if (user === IMPORTER) return true;
    return user === GUEST ? !this.hasAdministrator : this.users.entries.has(user.name);
  }

  administers(user: User): boolean {
    if (user === IMPORTER) return true;
    return user === GUEST ? !this.hasAdministrator : isAdministrator(this.users.entries.get(user.name));
  }

  /** The user's compiled patterns in a vhost, if it has any. The object stays the same while the permission does. */
  grant(user: User, vhost: string): Grant | undefined {
    if (!this.exists(user) || !this.hasVhost(vhost)) return undefined;
    if (user === GUEST || user === IMPORTER) return FULL_GRANT;
    const permission = this.permissions.entries.get(keyOf(vhost, user.name));
    if (permission === undefined) return undefined;
    const grant = this.grants.get(permission) ?? {
      configure: this.compile(permission, permission.configure),
      write: this.compile(permission, permission.write),
      read: this.compile(permission, permission.read),
    };
    this.grants.set(permission, grant);
    return grant;
  }

  /** Undefined if the user may use any routing key on that exchange. */
  topicGrant(user: User, vhost: string, exchange: string): TopicGrant | undefined {
    if (user === GUEST || user === IMPORTER || this.topicPermissions.entries.size === 0) return undefined;
    const permission = this.topicPermissions.entries.get(keyOf(vhost, user.name, exchange));
    if (permission === undefined) return undefined;
    const grant = this.topicGrants.get(permission) ?? {
      write: this.compile(permission, topicPattern(permission, 'write')),
      read: this.compile(permission, topicPattern(permission, 'read')),
    };
    this.topicGrants.set(permission, grant);
    return grant;
  }

  permit(permission: Permission): void {
    this.permissions.set(keyOf(permission.vhost, permission.user), permission);
  }

  /** Deletes the permissions and limits of one user, or of one vhost. */
  forbid(field: 'user' | 'vhost', name: string): void {
    // Topic permissions go last, since a user who has none may use any routing key.
    for (const section of [this.permissions, this.topicPermissions]) {
      const matching = [...section.entries].filter(([, permission]) => permission[field] === name);
      for (const [key] of matching) section.set(key, undefined);
    }
    this.quotas.clear(field, name);
  }

  /** Another version of the broker may have accepted a pattern that this one doesn't. */
  private compile(permission: Permission | TopicPermission, pattern: string): NameTest {
    try {
      return nameTest(pattern);
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      this.log.warn({ permission, reason: error.message }, 'a permission pattern is taken to match nothing');
      return nothing;
    }
  }
}
