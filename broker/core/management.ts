import type {
  BindingDefinition,
  ExchangeDefinition,
  QueueDefinition,
  QueueRecord,
} from '../federation/index.ts';
import type { Placement } from '../model/index.ts';
import type { Table } from '../table/index.ts';
import type { User } from './api.ts';
import type { Topics } from './topics.ts';

/** Regular expressions over the names of exchanges and queues. The empty one matches nothing. */
export interface Patterns {
  readonly configure: string;
  readonly write: string;
  readonly read: string;
}

export interface Permission extends Patterns {
  readonly vhost: string;
  readonly user: string;
}

/** Settings for the queues or exchanges of a vhost whose names match a regular expression. */
export interface Policy {
  readonly vhost: string;
  readonly name: string;
  readonly pattern: string;
  readonly applyTo: string;
  /** Of the policies that match a name, only the highest holds. */
  readonly priority: number;
  readonly definition: Table;
}

export interface UserListing {
  readonly name: string;
  /** `administrator` may do everything, and `monitoring` may see everything but users and messages. Others are only kept. */
  readonly tags: readonly string[];
}

/** A password hash as RabbitMQ's definitions have it. An empty one lets no password in. */
export interface PortableHash {
  readonly algorithm: string;
  readonly base64: string;
}

export interface UserChange {
  /** A new user needs one, or a hash. Left out, the password stays as it is. */
  readonly password?: string | undefined;
  readonly hash?: PortableHash | undefined;
  /** Left out, the tags stay as they are. */
  readonly tags?: readonly string[] | undefined;
}

export interface ExchangeListing {
  readonly definition: ExchangeDefinition;
  /** Undefined for a built-in exchange, which every broker has. */
  readonly placement: Placement | undefined;
}

/**
 * The broker as the HTTP API sees it. `actor` is the user from `Core.login`. Refusals are a `BrokerError`:
 * ACCESS_REFUSED, NOT_FOUND, or PRECONDITION_FAILED for bad input. A change resolves once every reachable
 * broker has it.
 */
export interface Management {
  /** Checks no permissions: give it bindings from the listing. */
  readonly topics: Topics;
  tagsOf(actor: User): readonly string[];
  /** Whether it is an administrator, or has the tag `monitoring`. */
  monitors(actor: User): boolean;
  mayRead(actor: User, queue: QueueDefinition): boolean;
  /** What this broker's clients have published since its start, and how much of that reached no queue. */
  traffic(): { readonly published: number; readonly unroutable: number };

  /** One who monitors sees everything; another user, the names that any of its patterns match. */
  exchanges(actor: User): ExchangeListing[];
  queues(actor: User): QueueRecord[];
  /** One of those. */
  exchange(actor: User, vhost: string, name: string): ExchangeListing | undefined;
  queue(actor: User, vhost: string, name: string): QueueRecord | undefined;
  /** Those whose two ends the user may see. The default exchange's aren't listed. */
  bindings(actor: User): BindingDefinition[];
  /** Those in which the user has a permission; all, for one who monitors. */
  vhosts(actor: User): string[];
  /** The policy in force for something from a listing. */
  queuePolicy(queue: QueueDefinition): Policy | undefined;
  exchangePolicy(exchange: ExchangeDefinition): Policy | undefined;

  // These are for administrators only. A `put` resolves with true if the thing is new.
  users(actor: User): UserListing[];
  passwordHash(actor: User, name: string): PortableHash;
  /** Whether the hash is of this password. */
  isHashOf(actor: User, password: string, hash: PortableHash): Promise<boolean>;
  /**
   * An actor with every right in every vhost, to import definitions as. The administrator has no permissions in
   * the vhosts that it imports, and may lose its own along the way.
   */
  importer(actor: User): User;
  putUser(actor: User, name: string, change: UserChange): Promise<boolean>;
  deleteUser(actor: User, name: string): Promise<void>;
  /** The actor gets all permissions in a new vhost. */
  putVhost(actor: User, name: string): Promise<boolean>;
  /** With its queues, exchanges, permissions and policies. */
  deleteVhost(actor: User, name: string): Promise<void>;
  permissions(actor: User): Permission[];
  putPermission(actor: User, permission: Permission): Promise<boolean>;
  deletePermission(actor: User, vhost: string, user: string): Promise<void>;
  policies(actor: User): Policy[];
  putPolicy(actor: User, policy: Policy): Promise<boolean>;
  deletePolicy(actor: User, vhost: string, name: string): Promise<void>;

  /** Publishes the value, as JSON, on `oigy.events` in the vhost "/". Transient, and dropped if nothing is bound. */
  announce(routingKey: string, json: object): void;
}
