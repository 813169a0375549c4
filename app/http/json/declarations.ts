/** Queues, exchanges, users, vhosts and policies as JSON gives them, in a request or in a definitions file. */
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
import { argumentsFromJson } from './tables.ts';
import { type Fields, HttpError, textField } from '../route.ts';

/** By the length of the salted hash. Old exports name no algorithm, also for the MD5 of RabbitMQ 3.5 and before. */
const UNNAMED_HASHING: Readonly<Record<number, string>> = { 20: 'md5', 68: 'sha512' };

/** RabbitMQ's own pages send these as text. */
function flagField({ body }: Fields, name: string): boolean {
  const value = body[name] ?? false;
  if (value === true || value === 'true') return true;
  if (value === false || value === 'false') return false;
  throw new HttpError(400, `${name} must be true or false`);
}

/** Some exports have `null` for a text that was never set. */
function nullableText(fields: Fields, name: string): string | undefined {
  return fields.body[name] === null ? undefined : textField(fields, name);
}

/** As in RabbitMQ, only commas separate tags, so "not administrator" is one tag that means nothing. */
function tagsIn({ body }: Fields): string[] | undefined {
  const tags = body.tags ?? undefined;
  const list: unknown = typeof tags === 'string' ? tags.split(',') : tags;
  if (list === undefined) return undefined;
  if (!(Array.isArray(list) && list.every((tag) => typeof tag === 'string')))
    throw new HttpError(400, 'tags must be a list of strings, or one string with commas');
  return list.map((tag) => tag.trim()).filter((tag) => tag !== '');
}

export function queueIn(fields: Fields, name: string): QueueDeclaration {
  if (name === '') throw new HttpError(400, 'a queue needs a name');
  if (flagField(fields, 'exclusive')) throw new HttpError(400, 'an exclusive queue needs an AMQP connection');
  return {
    name,
    durable: flagField(fields, 'durable'),
    autoDelete: flagField(fields, 'auto_delete'),
    exclusive: false,
    arguments: argumentsFromJson(fields.body.arguments ?? {}),
  };
}

export function exchangeIn(fields: Fields, name: string): ExchangeDeclaration {
  return {
    name,
    kind: textField(fields, 'type') ?? 'direct',
    durable: flagField(fields, 'durable'),
    autoDelete: flagField(fields, 'auto_delete'),
    internal: flagField(fields, 'internal'),
    arguments: argumentsFromJson(fields.body.arguments ?? {}),
  };
}

export function userIn(fields: Fields): UserChange {
  // RabbitMQ 2.5 and before had this flag in place of tags.
  const flagged =
    'administrator' in fields.body
      ? flagField(fields, 'administrator')
        ? [Tag.administrator]
        : []
      : undefined;
  const tags = tagsIn(fields) ?? flagged;
  const [password, base64] = [nullableText(fields, 'password'), nullableText(fields, 'password_hash')];
  if (password !== undefined && base64) throw new HttpError(400, 'give password or password_hash, not both');
  if (base64 === undefined || password !== undefined) return { password, tags };
  const unnamed = UNNAMED_HASHING[Buffer.from(base64, 'base64').length] ?? 'sha256';
  const algorithm = nullableText(fields, 'hashing_algorithm') || `rabbit_password_hashing_${unnamed}`;
  return { hash: { algorithm, base64 }, tags };
}

export function vhostIn(fields: Fields): VhostChange {
  const type = nullableText(fields, 'default_queue_type') ?? nullableText(fields, 'defaultqueuetype');
  return {
    description: nullableText(fields, 'description'),
    tags: tagsIn(fields),
    // RabbitMQ writes "undefined" where there is none, and some versions the name of a module.
    defaultQueueType:
      type === 'undefined' || type === '' ? undefined : type?.replace(/^rabbit_(\w+)_queue$/, '$1'),
    protectedFromDeletion:
      fields.body.protected_from_deletion === undefined
        ? undefined
        : flagField(fields, 'protected_from_deletion'),
  };
}

export function topicPermissionIn(fields: Fields, vhost: string, user: string): TopicPermission {
  const [exchange, write, read] = ['exchange', 'write', 'read'].map((name) => textField(fields, name));
  if (exchange === undefined || write === undefined || read === undefined)
    throw new HttpError(400, 'give exchange, and write and read, each a regular expression');
  return { vhost, user, exchange, write, read };
}

export function patternsIn(fields: Fields): Patterns {
  const [configure, write, read] = ['configure', 'write', 'read'].map((name) => textField(fields, name));
  if (configure === undefined || write === undefined || read === undefined)
    throw new HttpError(400, 'give configure, write and read, each a regular expression');
  return { configure, write, read };
}

export function policyIn(fields: Fields, vhost: string, name: string): Policy {
  const { definition, priority = 0 } = fields.body;
  const pattern = textField(fields, 'pattern');
  if (pattern === undefined || typeof definition !== 'object' || definition === null)
    throw new HttpError(400, 'give pattern, a regular expression, and definition, an object');
  if (typeof priority !== 'number') throw new HttpError(400, 'priority must be a number');
  const applyTo = textField(fields, 'apply-to') ?? 'all';
  return { vhost, name, pattern, applyTo, priority, definition: argumentsFromJson(definition) };
}
