/** Users, vhosts and permissions, as the catalog carries them. The codecs and section names are stored formats. */
import { type Log, Signal, schema } from '../../../runtime/index.ts';
import type { Catalog } from '../../federation/index.ts';
import { BrokerError, type User } from '../api.ts';
import type { Patterns, Permission } from '../management.ts';
import { DEFAULT_VHOST } from '../names.ts';
import { type PasswordHash, passwordHashCodec } from './passwords.ts';
import { everything, type NameTest, nameTest, nothing } from './pattern.ts';
import { Section } from './section.ts';

const { bytes, list, optional, struct, text } = schema;

/** The hash is encoded apart, so that a user with a kind that this version doesn't know still counts. */
const accountCodec = struct({ tags: list(text), passwordHash: optional(bytes) });
export type Account = schema.ValueOf<typeof accountCodec>;
const permissionCodec = struct({ vhost: text, user: text, configure: text, write: text, read: text });

export const ADMINISTRATOR_TAG = 'administrator';
export const MONITORING_TAG = 'monitoring';
export const ALL_PATTERNS: Patterns = { configure: '.*', write: '.*', read: '.*' };
/** Not a stored user, and told from one of that name by identity. */
export const GUEST: User = { name: 'guest', administrator: true };
/** The same. Nobody logs in as it: see `Management.importer`. */
export const IMPORTER: User = { name: 'importer', administrator: true };

export type Operation = keyof Patterns;
export type Grant = Readonly<Record<Operation, NameTest>>;
const FULL_GRANT: Grant = { configure: everything, write: everything, read: everything };

export function permissionKey(vhost: string, user: string): string {
  return JSON.stringify([vhost, user]);
}

export function isAdministrator(account: Account | undefined): boolean {
  return account?.tags.includes(ADMINISTRATOR_TAG) ?? false;
}

export function newAccount(tags: readonly string[], hash: PasswordHash | undefined): Account {
  return { tags, passwordHash: hash && schema.encode(passwordHashCodec, hash) };
}

export class Accounts {
  readonly users: Section<Account>;
  readonly vhosts: Section<object>;
  readonly permissions: Section<Permission>;
  readonly changed = new Signal();
  readonly stop: () => void;
  private readonly grants = new WeakMap<Permission, Grant>();
  private administered: boolean | undefined = undefined;

  constructor(
    catalog: Catalog,
    private readonly log: Log,
  ) {
    this.users = new Section(catalog, log, 'users', accountCodec);
    this.vhosts = new Section<object>(catalog, log, 'vhosts', struct({}));
    this.permissions = new Section(catalog, log, 'permissions', permissionCodec);
    this.stop = catalog.valueChanged.on(({ section, name }) => {
      const changed = [this.users, this.vhosts, this.permissions].find((each) => each.name === section);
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

  /** Whether a user that logged in earlier is still one. */
  exists(user: User): boolean {
    if (user === IMPORTER) return true;
    return user === GUEST ? !this.hasAdministrator : this.users.entries.has(user.name);
  }

  administers(user: User): boolean {
    if (user === IMPORTER) return true;
    return user === GUEST ? !this.hasAdministrator : isAdministrator(this.users.entries.get(user.name));
  }

  /** Undefined if the vhost isn't the user's. The object stays the same while the permission does. */
  grant(user: User, vhost: string): Grant | undefined {
    if (!this.exists(user) || !this.hasVhost(vhost)) return undefined;
    if (user === GUEST || user === IMPORTER) return FULL_GRANT;
    const permission = this.permissions.entries.get(permissionKey(vhost, user.name));
    if (permission === undefined) return undefined;
    const grant = this.grants.get(permission) ?? {
      configure: this.compile(permission, 'configure'),
      write: this.compile(permission, 'write'),
      read: this.compile(permission, 'read'),
    };
    this.grants.set(permission, grant);
    return grant;
  }

  permit(permission: Permission): void {
    this.permissions.set(permissionKey(permission.vhost, permission.user), permission);
  }

  /** Deletes the permissions of one user, or in one vhost. */
  forbid(field: 'user' | 'vhost', name: string): void {
    const matching = [...this.permissions.entries].filter(([, permission]) => permission[field] === name);
    for (const [key] of matching) this.permissions.set(key, undefined);
  }

  /** Another version of the broker may have accepted a pattern that this one doesn't. */
  private compile(permission: Permission, operation: Operation): NameTest {
    try {
      return nameTest(permission[operation]);
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      this.log.warn({ permission, reason: error.message }, 'a permission pattern is taken to match nothing');
      return nothing;
    }
  }
}
