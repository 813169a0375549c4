import type {
  BindingDefinition,
  ExchangeDefinition,
  QueueDefinition,
  QueueRecord,
} from '../../federation/index.ts';
import type { Placement } from '../../model/index.ts';
import type { Table } from '../../codec/amqp091/index.ts';
import type { User } from '../api.ts';
import type { Topics } from '../../../features/content-topics/topics.ts';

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

/** Regular expressions over the routing keys of one topic exchange. `{username}` and `{vhost}` stand for those. */
export interface TopicPermission {
  readonly vhost: string;
  readonly user: string;
  readonly exchange: string;
  /** The keys that the user may publish with. */
  readonly write: string;
  /** The keys that it may bind and unbind with. */
  readonly read: string;
}

export interface VhostSettings {
  readonly description: string;
  readonly tags: readonly string[];
  /** For a durable, shared queue whose declare names no type. */
  readonly defaultQueueType: string;
  readonly protectedFromDeletion: boolean;
}

/** What is left out stays as it is. */
export type VhostChange = { readonly [Name in keyof VhostSettings]?: VhostSettings[Name] | undefined };

export type LimitScope = 'user' | 'vhost';
/** By RabbitMQ's names, such as `max-connections`. In a change, a negative value removes the limit. */
export type LimitValues = Readonly<Record<string, number>>;

/** A queue falls under at most one policy of each kind, and an operator policy can only tighten the other. */
export type PolicyKind = 'policies' | 'operator-policies';

/** The names of a queue's policies, and the keys of both that hold for it. */
export interface QueuePolicies {
  readonly policy: string | undefined;
  readonly operatorPolicy?: string;
  readonly definition: Table | undefined;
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
  /** See `Tag`. Others are only kept. */
  readonly tags: readonly string[];
  /** Only if it has any. */
  readonly limits?: LimitValues;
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
  /** Of a vhost from that listing. */
  vhostSettings(name: string): VhostSettings;
  /** The policies in force for something from a listing. */
  queuePolicies(queue: QueueDefinition): QueuePolicies;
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
  putVhost(actor: User, name: string, change?: VhostChange): Promise<boolean>;
  /** With its queues, exchanges, permissions and policies. The caller heeds `protectedFromDeletion`. */
  deleteVhost(actor: User, name: string): Promise<void>;
  permissions(actor: User): Permission[];
  putPermission(actor: User, permission: Permission): Promise<boolean>;
  deletePermission(actor: User, vhost: string, user: string): Promise<void>;
  topicPermissions(actor: User): TopicPermission[];
  putTopicPermission(actor: User, permission: TopicPermission): Promise<boolean>;
  /** Without an exchange, all that the user has in the vhost. */
  deleteTopicPermissions(actor: User, vhost: string, user: string, exchange?: string): Promise<void>;
  limits(actor: User, scope: LimitScope, name: string): LimitValues;
  putLimits(actor: User, scope: LimitScope, name: string, change: LimitValues): Promise<void>;
  policies(actor: User, kind?: PolicyKind): Policy[];
  putPolicy(actor: User, policy: Policy, kind?: PolicyKind): Promise<boolean>;
  deletePolicy(actor: User, vhost: string, name: string, kind?: PolicyKind): Promise<void>;

  /** Publishes the value, as JSON, on `oigy.events` in the vhost "/". Transient, and dropped if nothing is bound. */
  announce(routingKey: string, json: object): void;
}
