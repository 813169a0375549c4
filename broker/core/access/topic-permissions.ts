/** Permissions on the routing keys of topic exchanges. The codec is a stored format. */
import { RE2JS } from 're2js';
import { schema } from '../../../runtime/index.ts';
import type { TopicPermission } from './types.ts';

const { struct, text } = schema;

export const topicPermissionCodec = struct({
  vhost: text,
  user: text,
  exchange: text,
  write: text,
  read: text,
});

export type TopicOperation = 'write' | 'read';

export function topicPermissionKey(vhost: string, user: string, exchange: string): string {
  return JSON.stringify([vhost, user, exchange]);
}

/**
 * The pattern with the values of its variables, which are quoted, so that the user `a.b` doesn't get the keys of
 * `a-b`. Other names in braces are left as they are. As in RabbitMQ, the empty pattern matches only the empty key.
 */
export function topicPattern(permission: TopicPermission, operation: TopicOperation): string {
  const variables = new Map([
    ['username', permission.user],
    ['vhost', permission.vhost],
  ]);
  return (permission[operation] || '^$').replace(/\{(\w+)\}/g, (whole, name: string) => {
    const value = variables.get(name);
    return value === undefined ? whole : RE2JS.quote(value);
  });
}
