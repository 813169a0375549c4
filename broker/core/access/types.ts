/** Permissions, vhost settings and limits, as operators read and write them through `Management`. */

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

export type LimitScope = 'user' | 'vhost';
/** By RabbitMQ's names, such as `max-connections`. In a change, a negative value removes the limit. */
export type LimitValues = Readonly<Record<string, number>>;

/** A password hash as RabbitMQ's definitions have it. An empty one lets no password in. */
export interface PortableHash {
  readonly algorithm: string;
  readonly base64: string;
}
