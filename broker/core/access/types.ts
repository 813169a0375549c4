/** Permissions, vhost settings and limits, as operators read and write them. The codecs are stored formats. */
import { schema } from '../../../runtime/index.ts';

const { bool, list, struct, text } = schema;

/** The last three are regular expressions over the names of exchanges and queues. An empty one matches nothing. */
export const permissionCodec = struct({ vhost: text, user: text, configure: text, write: text, read: text });
export type Permission = schema.ValueOf<typeof permissionCodec>;
export type Patterns = Omit<Permission, 'vhost' | 'user'>;

/**
 * Regular expressions over the routing keys of one topic exchange: `write` for publishing, and `read` for binding and
 * unbinding. They may contain `{username}` and `{vhost}`.
 */
export const topicCodec = struct({ vhost: text, user: text, exchange: text, write: text, read: text });
export type TopicPermission = schema.ValueOf<typeof topicCodec>;
export type TopicOperation = 'write' | 'read';

export const vhostSettingsCodec = struct({
  description: text,
  tags: list(text),
  /** The type of a durable, shared queue whose declare names none. */
  defaultQueueType: text,
  protectedFromDeletion: bool,
});
export type VhostSettings = schema.ValueOf<typeof vhostSettingsCodec>;

export type LimitScope = 'user' | 'vhost';
/** Limits by RabbitMQ's names, such as `max-connections`. In a change, a negative value removes the limit. */
export type LimitValues = Readonly<Record<string, number>>;

/** A password hash as RabbitMQ's definitions have it. An empty one lets no password in. */
export interface PortableHash {
  readonly algorithm: string;
  readonly base64: string;
}

/** The user tags that have a meaning. All but `loopback` are RabbitMQ's. Other tags are only stored. */
export const Tag = {
  /** May manage everything. */
  administrator: 'administrator',
  /** May see everything but users and messages. */
  monitoring: 'monitoring',
  /** May publish with another user's name as `user_id`. */
  impersonator: 'impersonator',
  /** May log in only from the broker's own machine, as RabbitMQ's guest may. */
  loopback: 'loopback',
} as const;
