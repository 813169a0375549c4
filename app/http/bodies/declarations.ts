/** Reads queues, exchanges, users, vhosts, permissions and policies from a request or a definitions file. */
import * as v from 'valibot';
import {
  type ExchangeDeclaration,
  type Patterns,
  type Policy,
  type QueueDeclaration,
  Tag,
  type TopicPermission,
  type UserChange,
  type VhostChange,
} from '../../../broker/index.ts';
import { argumentsFromJson } from '../json/index.ts';
import { type Body, HttpError } from '../route.ts';
import { fieldsIn, text } from './fields.ts';

/** The algorithm by the length of a salted hash. Old exports name none, even for the MD5 of RabbitMQ up to 3.5. */
const UNNAMED_HASHING: Readonly<Record<number, string>> = { 20: 'md5', 68: 'sha512' };

/** RabbitMQ's own pages send booleans as text. */
const boolean = v.pipe(
  v.union([v.boolean(), v.picklist(['true', 'false']), v.null()], 'must be true or false'),
  v.transform((value) => String(value) === 'true'),
);
const flag = v.optional(boolean, false);
/** Some exports have `null` for a text that was never set. */
const nullableText = v.nullish(v.string());
const TAGS = v.nullish(v.union([v.string(), v.array(v.string())]));

/** As in RabbitMQ, only commas separate tags, so "not administrator" is one tag that means nothing. */
function tagsIn({ tags }: Body): string[] | undefined {
  if (!v.is(TAGS, tags))
    throw new HttpError(400, 'tags must be a list of strings, or one string with commas');
  const list = typeof tags === 'string' ? tags.split(',') : tags;
  return list?.map((tag) => tag.trim()).filter((tag) => tag !== '');
}

export function queueIn(body: Body, name: string): QueueDeclaration {
  if (name === '') throw new HttpError(400, 'a queue needs a name');
  const fields = { exclusive: flag, durable: flag, auto_delete: flag };
  const { exclusive, durable, auto_delete: autoDelete } = fieldsIn(body, fields);
  if (exclusive) throw new HttpError(400, 'an exclusive queue needs an AMQP connection');
  return { name, durable, autoDelete, exclusive, arguments: argumentsFromJson(body.arguments ?? {}) };
}

export function exchangeIn(body: Body, name: string): ExchangeDeclaration {
  const fields = { type: text, durable: flag, auto_delete: flag, internal: flag };
  const { type: kind = 'direct', durable, auto_delete: autoDelete, internal } = fieldsIn(body, fields);
  return { name, kind, durable, autoDelete, internal, arguments: argumentsFromJson(body.arguments ?? {}) };
}

export function userIn(body: Body): UserChange {
  // RabbitMQ 2.5 and before had this flag in place of tags.
  const { administrator } = fieldsIn(body, { administrator: v.optional(boolean) });
  const tags =
    tagsIn(body) ?? (administrator === undefined ? undefined : administrator ? [Tag.administrator] : []);
  const given = fieldsIn(body, { password: nullableText, password_hash: nullableText });
  const [password, base64] = [given.password ?? undefined, given.password_hash ?? undefined];
  if (password !== undefined && base64) throw new HttpError(400, 'give password or password_hash, not both');
  if (base64 === undefined || password !== undefined) return { password, tags };
  const { hashing_algorithm: named } = fieldsIn(body, { hashing_algorithm: nullableText });
  const unnamed = UNNAMED_HASHING[Buffer.from(base64, 'base64').length] ?? 'sha256';
  return { hash: { algorithm: named || `rabbit_password_hashing_${unnamed}`, base64 }, tags };
}

export function vhostIn(body: Body): VhostChange {
  const given = fieldsIn(body, {
    default_queue_type: nullableText,
    defaultqueuetype: nullableText,
    description: nullableText,
    protected_from_deletion: v.optional(boolean),
  });
  const type = given.default_queue_type ?? given.defaultqueuetype;
  return {
    description: given.description ?? undefined,
    tags: tagsIn(body),
    // RabbitMQ writes "undefined" where there is none, and some versions write the name of an Erlang module.
    defaultQueueType: !type || type === 'undefined' ? undefined : type.replace(/^rabbit_(\w+)_queue$/, '$1'),
    protectedFromDeletion: given.protected_from_deletion,
  };
}

export function topicPermissionIn(body: Body, vhost: string, user: string): TopicPermission {
  const { exchange, write, read } = fieldsIn(body, { exchange: text, write: text, read: text });
  if (exchange === undefined || write === undefined || read === undefined)
    throw new HttpError(400, 'give exchange, and write and read, each a regular expression');
  return { vhost, user, exchange, write, read };
}

export function patternsIn(body: Body): Patterns {
  const { configure, write, read } = fieldsIn(body, { configure: text, write: text, read: text });
  if (configure === undefined || write === undefined || read === undefined)
    throw new HttpError(400, 'give configure, write and read, each a regular expression');
  return { configure, write, read };
}

export function policyIn(body: Body, vhost: string, name: string): Policy {
  const fields = { pattern: text, priority: v.optional(v.number(), 0), 'apply-to': text };
  const { pattern, priority, 'apply-to': applyTo = 'all' } = fieldsIn(body, fields);
  if (pattern === undefined || !v.is(v.object({}), body.definition))
    throw new HttpError(400, 'give pattern, a regular expression, and definition, an object');
  return { vhost, name, pattern, applyTo, priority, definition: argumentsFromJson(body.definition) };
}
