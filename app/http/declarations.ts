/** Queues, exchanges, users and policies as JSON gives them, in a request or in a definitions file. */
import type {
  ExchangeDeclaration,
  Patterns,
  Policy,
  QueueDeclaration,
  UserChange,
} from '../../broker/index.ts';
import { argumentsFromJson } from './arguments.ts';
import { type Fields, HttpError, textField } from './route.ts';

const USUAL_HASHING = 'rabbit_password_hashing_sha256';

/** RabbitMQ's own pages send these as text. */
function flagField({ body }: Fields, name: string): boolean {
  const value = body[name] ?? false;
  if (value === true || value === 'true') return true;
  if (value === false || value === 'false') return false;
  throw new HttpError(400, `${name} must be true or false`);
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
  const { tags } = fields.body;
  const list: unknown = typeof tags === 'string' ? tags.split(/[\s,]+/).filter((tag) => tag !== '') : tags;
  if (list !== undefined && !(Array.isArray(list) && list.every((tag) => typeof tag === 'string')))
    throw new HttpError(400, 'tags must be a list of strings, or one string with commas');
  const [password, base64] = [textField(fields, 'password'), textField(fields, 'password_hash')];
  if (password !== undefined && base64) throw new HttpError(400, 'give password or password_hash, not both');
  const named = fields.body.hashing_algorithm === null ? undefined : textField(fields, 'hashing_algorithm');
  const algorithm = named || USUAL_HASHING;
  const hash = base64 === undefined || password !== undefined ? undefined : { algorithm, base64 };
  return { password, hash, tags: list };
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
